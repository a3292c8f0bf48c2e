import { openSystemLibrary, readCString } from './system-library.ts';

export interface Adapter {
  name: string;
  /** False for a rasteriser that runs on the CPU, which is slower than the `onnx` engine. */
  hardware: boolean;
}

const INSTANCE_CREATE_INFO = { type: 1, bytes: 64 };
/** Field offsets in VkPhysicalDeviceProperties, and an upper bound on its size. */
const PROPERTIES = { deviceType: 16, deviceName: 20, bytes: 4096 };
const INTEGRATED_DISCRETE_OR_VIRTUAL_GPU = new Set([1, 2, 3]);
const MAX_ADAPTERS = 16;

/** The adapters that WebGPU could use, hardware first. ONNX Runtime does not list them, so this queries Vulkan. */
export function findAdapters(): Adapter[] {
  if (process.platform === 'darwin') return [{ name: 'Metal GPU', hardware: true }];
  const vulkan = openSystemLibrary({ linux: 'libvulkan.so.1', win32: 'vulkan-1.dll' });
  if (!vulkan) return [];
  const createInstance = vulkan.func('int vkCreateInstance(void *info, void *allocator, _Out_ uint64_t *instance)');
  const enumerateDevices = vulkan.func(
    'int vkEnumeratePhysicalDevices(uint64_t instance, _Inout_ uint32_t *count, void *devices)',
  );
  const getDeviceProperties = vulkan.func('void vkGetPhysicalDeviceProperties(uint64_t device, void *properties)');
  const destroyInstance = vulkan.func('void vkDestroyInstance(uint64_t instance, void *allocator)');

  const info = Buffer.alloc(INSTANCE_CREATE_INFO.bytes);
  info.writeUInt32LE(INSTANCE_CREATE_INFO.type);
  const instance = [0];
  if (createInstance(info, null, instance) !== 0) return [];
  const count = [MAX_ADAPTERS];
  const devices = new BigUint64Array(MAX_ADAPTERS);
  const deviceCount = enumerateDevices(instance[0], count, devices) < 0 ? 0 : count[0];
  const adapters = Array.from(devices.subarray(0, deviceCount), (device) => {
    const properties = Buffer.alloc(PROPERTIES.bytes);
    getDeviceProperties(device, properties);
    return {
      name: readCString(properties.subarray(PROPERTIES.deviceName)),
      hardware: INTEGRATED_DISCRETE_OR_VIRTUAL_GPU.has(properties.readUInt32LE(PROPERTIES.deviceType)),
    };
  });
  destroyInstance(instance[0], null);
  return adapters.toSorted((a, b) => Number(b.hardware) - Number(a.hardware));
}
