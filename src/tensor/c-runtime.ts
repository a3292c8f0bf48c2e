import koffi from 'koffi';

const RTLD_LAZY = 0x1;
const RTLD_NODELETE = 0x1000;

/** Sets a variable in the C environment, which native libraries read. A worker's `process.env` is only a copy. */
function setNativeVariable(name: string, value: string, { replace }: { replace: boolean }): void {
  if (process.platform === 'win32') return;
  koffi.load(null).func('int setenv(const char *name, const char *value, int replace)')(name, value, Number(replace));
}

/** XLA and TensorFlow log to standard error. */
export const silenceNativeLogs = (): void => setNativeVariable('TF_CPP_MIN_LOG_LEVEL', '3', { replace: false });

/** Disables ONNX Runtime's telemetry. Call it before the first session is created, when the variable is read. */
export const disableTelemetry = (): void => setNativeVariable('ORT_DISABLE_TELEMETRY', '1', { replace: true });

/**
 * Prevents `library` from being unloaded when the loading thread exits, which would crash the library's own threads.
 */
export function pinLibrary(library: string): void {
  if (process.platform !== 'linux') return;
  koffi.load(null).func('void *dlopen(const char *file, int flags)')(library, RTLD_LAZY | RTLD_NODELETE);
}
