import { Redis } from 'ioredis';
import { getErrorMessage, RunError, UsageError } from '../util/errors.ts';

const RECONNECT_DELAY_MS = 500;

export interface Connection {
  redis: Redis;
  /** The server's host and port, without credentials. */
  name: string;
  /** Options for BullMQ's classes. */
  options: { connection: Redis; prefix: string };
  /** Redacts the password, which the client's errors can contain. Never display those errors directly. */
  toRedactedError(error: unknown): RunError;
}

function parseAddress(address: string) {
  try {
    const url = new URL(address);
    if (
      !/^(redis|valkey)s?:$/.test(url.protocol) ||
      !url.hostname ||
      !/^\/?\d*$/.test(url.pathname) ||
      url.search ||
      url.hash
    )
      throw new TypeError();
    return {
      host: url.hostname.replace(/^\[|\]$/g, ''),
      port: Number(url.port || 6379),
      db: Number(url.pathname.slice(1)),
      username: decodeURIComponent(url.username) || undefined,
      password: decodeURIComponent(url.password) || process.env.PIPELINE_QUEUE_PASSWORD,
      tls: url.protocol.endsWith('ss:') || url.protocol === 'valkeys:' ? {} : undefined,
    };
  } catch {
    throw new UsageError(
      '--queue must look like redis://[user:password@]host[:port][/database], with special characters in the password percent-encoded.',
    );
  }
}

/** Rejects if the first connection attempt fails. After it has connected, it reconnects indefinitely. */
export async function connectToQueue(address: string, log: (text: string) => void): Promise<Connection> {
  const settings = parseAddress(address);
  const name = `${settings.host}:${settings.port}`;
  const { password } = settings;
  const toRedactedError = (error: unknown) =>
    new RunError(
      `The queue at ${name} failed: ${password ? getErrorMessage(error).replaceAll(password, '***') : getErrorMessage(error)}`,
    );
  const redis = new Redis({
    ...settings,
    lazyConnect: true,
    maxRetriesPerRequest: null,
    retryStrategy: () => RECONNECT_DELAY_MS,
  });
  try {
    await new Promise((resolve, reject) => void redis.on('error', reject).connect().then(resolve, reject));
  } catch (error) {
    redis.disconnect();
    throw toRedactedError(error);
  }
  let isDisconnected = false;
  redis.on('reconnecting', () => {
    if (!isDisconnected) log(`The queue at ${name} is unreachable. Reconnecting.`);
    isDisconnected = true;
  });
  redis.on('ready', () => {
    if (isDisconnected) log(`The queue at ${name} is reachable again.`);
    isDisconnected = false;
  });
  return { redis, name, options: { connection: redis, prefix: 'choroid-pipeline' }, toRedactedError };
}
