export const outsideAgents = ``;
