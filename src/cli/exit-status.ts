export const EXIT_STATUS = { done: 0, failed: 1, usage: 2, inputsFailed: 3, interrupted: 130 } as const;
