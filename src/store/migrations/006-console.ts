export const consoleIndexes = ``;
