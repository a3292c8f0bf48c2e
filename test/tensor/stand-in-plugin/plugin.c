// A PJRT plugin for machines without a GPU. It is compiled against XLA's own header, so the engine's calls are
// checked against the real struct layouts, and it sends each program to jaxlib's CPU client through serve.py.
// Like a real plugin it rejects a donated buffer; unlike one, it also reports leaks.
#define _GNU_SOURCE
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <fcntl.h>
#include <unistd.h>
#include "pjrt_c_api.h"

struct PJRT_Error { char *text; };
struct PJRT_Buffer { uint64_t size; char *bytes; bool donated; };
struct PJRT_LoadedExecutable { uint64_t size; char *code; };
struct PJRT_Client { FILE *requests, *replies; pid_t server; };

static PJRT_Client client;
static PJRT_Device *devices[] = {(PJRT_Device *)&client};
static _Atomic long live_allocation_count;
static const char SERIALIZED[] = "// serialized\n";

static void *allocate_tracked(size_t size) { live_allocation_count++; return calloc(1, size); }
static void free_tracked(void *object) { live_allocation_count--; free(object); }
static char *copy_bytes(const void *bytes, size_t size) { return memcpy(calloc(1, size + 1), bytes, size); }
static PJRT_Error *create_error(const char *text) {
  PJRT_Error *error = allocate_tracked(sizeof *error);
  error->text = strdup(text);
  return error;
}

static void send_message(const void *bytes, uint64_t size) {
  fwrite(&size, 8, 1, client.requests);
  fwrite(bytes, 1, size, client.requests);
  fflush(client.requests);
}
static char *receive_message(uint64_t *size) {
  if (fread(size, 8, 1, client.replies) != 1) abort();
  char *bytes = calloc(1, *size + 1);
  if (fread(bytes, 1, *size, client.replies) != *size) abort();
  return bytes;
}
// Each reply starts with an error text, which is empty on success.
static PJRT_Error *receive_status(void) {
  uint64_t size;
  char *text = receive_message(&size);
  PJRT_Error *error = size ? create_error(text) : NULL;
  free(text);
  return error;
}

static PJRT_LoadedExecutable *load_executable(const char *code, size_t size) {
  PJRT_LoadedExecutable *loaded = allocate_tracked(sizeof *loaded);
  *loaded = (PJRT_LoadedExecutable){size, copy_bytes(code, size)};
  return loaded;
}
static void free_serialized(PJRT_SerializedExecutable *bytes) { free_tracked(bytes); }

static void Error_Destroy(PJRT_Error_Destroy_Args *a) { free(a->error->text); free_tracked(a->error); }
static void Error_Message(PJRT_Error_Message_Args *a) { a->message_size = strlen(a->message = a->error->text); }

#define CALL(name, body) \
  static PJRT_Error *name(PJRT_##name##_Args *a) { \
    if (a->struct_size < PJRT_##name##_Args_STRUCT_SIZE) return create_error("struct too small for " #name); \
    body; \
    return NULL; \
  }

CALL(Plugin_Initialize, )
CALL(Event_Destroy, free_tracked(a->event))
CALL(Event_Await, )
CALL(Client_Create, ({
  const PJRT_NamedValue *option = a->create_options;
  if (a->num_options != 1 || strncmp(option->name, "preallocate", option->name_size) ||
      option->type != PJRT_NamedValue_kBool || option->bool_value) return create_error("preallocation was not turned off");
  int request_pipe[2], reply_pipe[2];
  if (pipe2(request_pipe, O_CLOEXEC) || pipe2(reply_pipe, O_CLOEXEC)) return create_error("no pipe");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, request_pipe[0], 0);
  posix_spawn_file_actions_adddup2(&actions, reply_pipe[1], 1);
  char *command[] = {PYTHON, SERVER, NULL};
  if (posix_spawn(&client.server, PYTHON, &actions, NULL, command, environ)) return create_error("no Python");
  close(request_pipe[0]);
  close(reply_pipe[1]);
  client.requests = fdopen(request_pipe[1], "w");
  client.replies = fdopen(reply_pipe[0], "r");
  a->client = &client;
}))
CALL(Client_Destroy, ({
  fclose(client.requests);
  fclose(client.replies);
  waitpid(client.server, NULL, 0);
  if (live_allocation_count) return create_error("buffers, events or executables were leaked");
}))
CALL(Client_PlatformVersion, a->platform_version_size = strlen(a->platform_version = "1"))
CALL(Client_AddressableDevices, a->addressable_devices = devices; a->num_addressable_devices = 1)
CALL(Device_GetDescription, a->device_description = (PJRT_DeviceDescription *)a->device)
CALL(DeviceDescription_Kind, a->device_kind_size = strlen(a->device_kind = "jaxlib's CPU client"))
CALL(Client_Compile, ({
  if (strncmp(a->program->format, "mlir", a->program->format_size)) return create_error("not MLIR");
  send_message("compile", 7);
  send_message(a->program->code, a->program->code_size);
  PJRT_Error *error = receive_status();
  if (error) return error;
  a->executable = load_executable(a->program->code, a->program->code_size);
}))
CALL(Client_BufferFromHostBuffer, ({
  if (a->device != devices[0]) return create_error("no such device");
  if (a->type != PJRT_Buffer_Type_F32 && a->type != PJRT_Buffer_Type_U8) return create_error("unexpected element type");
  uint64_t size = a->type == PJRT_Buffer_Type_F32 ? 4 : 1;
  for (size_t axis = 0; axis < a->num_dims; axis++) size *= a->dims[axis];
  a->buffer = allocate_tracked(sizeof *a->buffer);
  *a->buffer = (PJRT_Buffer){size, copy_bytes(a->data, size), false};
  a->done_with_host_buffer = allocate_tracked(1);
}))
CALL(LoadedExecutable_GetExecutable, ({
  a->executable = allocate_tracked(sizeof *a->loaded_executable);
  memcpy(a->executable, a->loaded_executable, sizeof *a->loaded_executable);
}))
CALL(Executable_Destroy, free_tracked(a->executable))
CALL(Executable_Serialize, ({
  const PJRT_LoadedExecutable *loaded = (const void *)a->executable;
  char *bytes = allocate_tracked(sizeof SERIALIZED + loaded->size);
  a->serialized_bytes_size = sprintf(bytes, "%s%s", SERIALIZED, loaded->code);
  a->serialized_bytes = bytes;
  a->serialized_executable = (void *)bytes;
  a->serialized_executable_deleter = free_serialized;
}))
CALL(Executable_DeserializeAndLoad, ({
  size_t size = a->serialized_executable_size;
  if (size < sizeof SERIALIZED || memcmp(a->serialized_executable, SERIALIZED, strlen(SERIALIZED))) return create_error("damaged");
  a->loaded_executable = load_executable(a->serialized_executable, size);
}))
CALL(LoadedExecutable_Destroy, free(a->executable->code); free_tracked(a->executable))
CALL(LoadedExecutable_Execute, ({
  if (a->num_devices != 1 || a->options->struct_size < PJRT_ExecuteOptions_STRUCT_SIZE) return create_error("bad options");
  PJRT_Buffer *const *inputs = a->argument_lists[0];
  for (size_t i = 0; i < a->num_args; i++) if (inputs[i]->donated) return create_error("a donated buffer was used again");
  send_message("execute", 7);
  send_message(a->executable->code, a->executable->size);
  send_message(&a->num_args, 8);
  for (size_t i = 0; i < a->num_args; i++) send_message(inputs[i]->bytes, inputs[i]->size);
  PJRT_Error *error = receive_status();
  if (error) return error;
  uint64_t size;
  char *donated = receive_message(&size);
  for (size_t i = 0; i < a->num_args; i++) inputs[i]->donated = donated[i];
  free(donated);
  uint64_t *count = (uint64_t *)receive_message(&size);
  for (uint64_t i = 0; i < *count; i++) {
    PJRT_Buffer *output = a->output_lists[0][i] = allocate_tracked(sizeof *output);
    output->bytes = receive_message(&output->size);
  }
  free(count);
}))
CALL(Buffer_Destroy, free(a->buffer->bytes); free_tracked(a->buffer))
CALL(Buffer_ToHostBuffer, ({
  if (a->src->donated || a->dst_size != a->src->size) return create_error("a donated buffer, or the wrong size");
  memcpy(a->dst, a->src->bytes, a->src->size);
  a->event = allocate_tracked(1);
}))

#define EXPORT(name) .PJRT_##name = name
const PJRT_Api *GetPjrtApi(void) {
  static PJRT_Api api = {
      .pjrt_api_version = {PJRT_Api_Version_STRUCT_SIZE, NULL, PJRT_API_MAJOR, PJRT_API_MINOR},
      EXPORT(Error_Destroy), EXPORT(Error_Message), EXPORT(Plugin_Initialize), EXPORT(Event_Destroy),
      EXPORT(Event_Await), EXPORT(Client_Create), EXPORT(Client_Destroy), EXPORT(Client_PlatformVersion),
      EXPORT(Client_AddressableDevices), EXPORT(Device_GetDescription), EXPORT(DeviceDescription_Kind),
      EXPORT(Client_Compile), EXPORT(Client_BufferFromHostBuffer), EXPORT(LoadedExecutable_GetExecutable),
      EXPORT(Executable_Destroy), EXPORT(Executable_Serialize), EXPORT(Executable_DeserializeAndLoad),
      EXPORT(LoadedExecutable_Destroy), EXPORT(LoadedExecutable_Execute), EXPORT(Buffer_Destroy),
      EXPORT(Buffer_ToHostBuffer)};
  // Tests set these variables to imitate an incompatible plugin.
  const char *table_bytes = getenv("STAND_IN_TABLE_BYTES"), *major_version = getenv("STAND_IN_MAJOR_VERSION");
  api.struct_size = table_bytes ? (size_t)atoi(table_bytes) : PJRT_Api_STRUCT_SIZE;
  api.pjrt_api_version.major_version = major_version ? atoi(major_version) : PJRT_API_MAJOR;
  return &api;
}
