// The trial notes of an imaginary bakery, which is choosing an oven.
export const CORPUS = [
  { id: 'gas-bill', topic: 'gas', finding: 'The gas oven cost 9 cents a loaf to run.' },
  { id: 'gas-bake', topic: 'gas', finding: 'Its back row browned early, so every tray had to be turned.' },
  { id: 'electric-bill', topic: 'electric', finding: 'The electric oven cost 12 cents a loaf to run.' },
  { id: 'electric-bake', topic: 'electric', finding: 'It baked all four decks evenly.' },
  { id: 'mixer-service', topic: 'mixer', finding: 'The mixer needs a new belt each spring.' },
];
