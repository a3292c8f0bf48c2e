#!/usr/bin/env node
import { CommanderError } from 'commander';
import { isExpectedError, UsageError, redactCredentials } from '../util/errors.ts';
import { EXIT_STATUS } from './exit-status.ts';
import { createProgram } from './program.ts';

// Ignores EPIPE from a reader, such as `head`, that closes the pipe early.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});

try {
  await createProgram().parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? EXIT_STATUS.done : EXIT_STATUS.usage;
  } else {
    console.error(isExpectedError(error) ? `error: ${redactCredentials(error.message)}` : error);
    process.exitCode = error instanceof UsageError ? EXIT_STATUS.usage : EXIT_STATUS.failed;
  }
}
