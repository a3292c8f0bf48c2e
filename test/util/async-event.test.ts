import { getEventListeners } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { AsyncEvent } from '../../src/util/async-event.ts';

const getState = (promise: Promise<void>) => Promise.race([promise.then(() => 'resolved'), setImmediate('pending')]);

test('a notification resolves the current wait and no later one', async () => {
  const event = new AsyncEvent();
  const waiting = event.wait();
  expect(await getState(waiting)).toBe('pending');
  event.notify();
  expect(await getState(waiting)).toBe('resolved');
  expect(await getState(event.wait())).toBe('pending');
});

test('notifications before a wait are coalesced into one', async () => {
  const event = new AsyncEvent();
  event.notify();
  event.notify();
  expect(await getState(event.wait())).toBe('resolved');
  expect(await getState(event.wait())).toBe('pending');
});

test('waitForNext ignores an earlier notification', async () => {
  const event = new AsyncEvent();
  event.notify();
  const waiting = event.waitForNext();
  expect(await getState(waiting)).toBe('pending');
  event.notify();
  expect(await getState(waiting)).toBe('resolved');
});

test('an abort resolves the current wait and every later one', async () => {
  const [event, controller] = [new AsyncEvent(), new AbortController()];
  const waiting = event.wait(controller.signal);
  controller.abort();
  expect(await getState(waiting)).toBe('resolved');
  expect(await getState(event.wait(controller.signal))).toBe('resolved');
  expect(await getState(event.wait())).toBe('pending');
});

test('a finished wait leaves no listener on its signal', async () => {
  const [event, { signal }] = [new AsyncEvent(), new AbortController()];
  const waiting = event.wait(signal);
  event.notify();
  await waiting;
  expect(getEventListeners(signal, 'abort')).toEqual([]);
});
