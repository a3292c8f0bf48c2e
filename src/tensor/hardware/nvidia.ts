import { openSystemLibrary, readCString } from './system-library.ts';

/** The name of the first NVIDIA GPU that the driver lets this process use. */
export function findNvidiaGpu(): string | undefined {
  const cuda = openSystemLibrary({ linux: 'libcuda.so.1', win32: 'nvcuda.dll' });
  if (!cuda) return undefined;
  const device = [0];
  const name = Buffer.alloc(256);
  const failed =
    cuda.func('int cuInit(unsigned int flags)')(0) ||
    cuda.func('int cuDeviceGet(_Out_ int *device, int ordinal)')(device, 0) ||
    cuda.func('int cuDeviceGetName(void *name, int length, int device)')(name, name.length, device[0]);
  return failed ? undefined : readCString(name);
}
