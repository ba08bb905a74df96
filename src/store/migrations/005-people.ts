export const people = ``;
