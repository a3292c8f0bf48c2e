/** A failure whose message is meant for the user and needs no stack trace. Exit status 1. */
export class RunError extends Error {
  override name = 'RunError';
}

/** The command or the graph is wrong, and nothing has run. Exit status 2. */
export class UsageError extends RunError {
  override name = 'UsageError';
}

/** One input cannot be used. A graph that records failures continues with the others. */
export class InputError extends RunError {
  override name = 'InputError';
}

/** An input that cannot be decoded. It may be an incomplete copy, so a retry could succeed. */
export class UnreadableInputError extends InputError {
  override name = 'UnreadableInput';
}

/** Another process holds the lock on the output directory. */
export class OutputLockedError extends UsageError {}

/** A file that is not a scan. It is listed as skipped, and does not count as a failure. */
export class SkippedInputError extends InputError {
  override name = 'SkippedInput';
}

/** An error in a plugin's stage. The runtime adds the stage id and the item key. */
export class PluginError extends RunError {}

export const getErrorMessage = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** A message may quote a mistyped argument, which may be a URL with a password. */
export const redactCredentials = (text: string): string => text.replace(/:\/\/.*@/g, '://***@');

export const hasErrorCode = (error: unknown, code: string): boolean =>
  error instanceof Error && 'code' in error && error.code === code;

/**
 * True for the classes above and for system errors. It compares names, since a bundle may have its own copy of the
 * classes.
 */
export const isExpectedError = (error: unknown): error is Error =>
  error instanceof Error &&
  (['RunError', 'UsageError', 'InputError', 'UnreadableInput', 'SkippedInput'].includes(error.name) ||
    'syscall' in error);
