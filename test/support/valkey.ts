import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { getToolPath } from './engine-tools.ts';

const SERVER_PATH = getToolPath('valkey', 'bin', 'valkey-server');

export const hasValkey = Boolean(process.env.REQUIRE_ALL_ENGINES) || existsSync(SERVER_PATH);
export const PASSWORD = 'CANARY/p@ss';

async function findFreePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

/** A Valkey server on loopback. Persistence is off, so a restart loses every job. */
export class Valkey {
  port = 0;
  #process: ChildProcess | undefined;

  get url(): string {
    return `redis://:${encodeURIComponent(PASSWORD)}@127.0.0.1:${this.port}`;
  }

  async start(): Promise<void> {
    this.port ||= await findFreePort();
    const server = spawn(SERVER_PATH, [
      '--bind',
      '127.0.0.1',
      '--port',
      `${this.port}`,
      '--save',
      '',
      '--requirepass',
      PASSWORD,
    ]);
    this.#process = server;
    let log = '';
    await new Promise((resolve, reject) => {
      server.on('error', reject).on('exit', () => reject(new Error(log)));
      server.stdout.on('data', (text) => (log += text).includes('Ready to accept') && resolve(undefined));
    });
  }

  async kill(): Promise<void> {
    if (this.#process?.kill('SIGKILL')) await once(this.#process, 'exit');
  }
}
