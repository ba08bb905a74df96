export const autonomy = ``;
