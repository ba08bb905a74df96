export const models = ``;
