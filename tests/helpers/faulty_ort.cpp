// A library that passes for ONNX Runtime, and hands everything to the real one named in REAL_ORT. It misbehaves as
// ORT_FAULT says: crash-on-load, crash-on-run, crash-on-second-run, exit, hang, chatter, split-placement or
// split-placement-of-files, which leaves all of a cut-out to the CPU.
#include <dlfcn.h>
#include <onnxruntime_c_api.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace {

OrtLoggingFunction logger = nullptr;
void* logger_state = nullptr;

const OrtApiBase& real_base() {
  static void* const kLibrary = ::dlopen(std::getenv("REAL_ORT"), RTLD_NOW | RTLD_LOCAL);
  return *reinterpret_cast<decltype(&OrtGetApiBase)>(::dlsym(kLibrary, "OrtGetApiBase"))();
}

const OrtApi& real() { return *real_base().GetApi(ORT_API_VERSION); }

bool is_fault(std::string_view name) {
  const char* fault = std::getenv("ORT_FAULT");
  return fault != nullptr && name == fault;
}

void crash() {
  std::fputs("last words\n", stderr);
  std::raise(SIGSEGV);
}

OrtStatus* create_env(OrtLoggingFunction log, void* state, OrtLoggingLevel level, const char* id,
                      OrtEnv** out) noexcept {
  logger = log;
  logger_state = state;
  return real().CreateEnvWithCustomLogger(log, state, level, id, out);
}

// The lines of VerifyEachNodeIsAssignedToAnEp, in ONNX Runtime's session_state.cc.
void log_split_placement() {
  for (const char* line :
       {"Node placements", " Node(s) placed on [OtherExecutionProvider]. Number of nodes: 1", "  Conv (conv2d)",
        " Node(s) placed on [CPUExecutionProvider]. Number of nodes: 1", "  Relu (relu)"}) {
    logger(logger_state, ORT_LOGGING_LEVEL_VERBOSE, "", "", "session_state.cc:1 VerifyEachNodeIsAssignedToAnEp", line);
  }
}

OrtStatus* create_session(const OrtEnv* env, const char* path, const OrtSessionOptions* options,
                          OrtSession** out) noexcept {
  if (is_fault("crash-on-load")) crash();
  if (is_fault("split-placement") || is_fault("split-placement-of-files")) log_split_placement();
  return real().CreateSession(env, path, options, out);
}

OrtStatus* create_from_array(const OrtEnv* env, const void* model, size_t size, const OrtSessionOptions* options,
                             OrtSession** out) noexcept {
  if (is_fault("split-placement")) log_split_placement();
  return real().CreateSessionFromArray(env, model, size, options, out);
}

OrtStatus* run(OrtSession* session, const OrtRunOptions* options, const char* const* input_names,
               const OrtValue* const* inputs, size_t input_count, const char* const* output_names, size_t output_count,
               OrtValue** outputs) noexcept {
  static int runs = 0;
  if (is_fault("crash-on-run") || (is_fault("crash-on-second-run") && ++runs == 2)) crash();
  if (is_fault("exit")) std::_Exit(7);
  while (is_fault("hang")) ::pause();
  if (is_fault("chatter")) {
    for (int i = 0; i < 100'000; ++i) std::puts("{ not JSON");
  }
  return real().Run(session, options, input_names, inputs, input_count, output_names, output_count, outputs);
}

const OrtApi* get_api(uint32_t /*version*/) noexcept {
  static OrtApi api = real();
  api.CreateEnvWithCustomLogger = create_env;
  api.CreateSession = create_session;
  api.CreateSessionFromArray = create_from_array;
  api.Run = run;
  return &api;
}

}  // namespace

const OrtApiBase* OrtGetApiBase() noexcept {
  static const OrtApiBase kBase{get_api, real_base().GetVersionString};
  return &kBase;
}
