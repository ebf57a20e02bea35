#include "worker/engines/ort/native/ort_plugin.h"

#include <dlfcn.h>
#include <strings.h>

#include <cstdlib>

namespace assay::worker {

bool OrtPlugin::is_emulated() const {
  return is_on_cpu_ && (starts_with(name_, "QNN") || starts_with(name_, "WebGpu"));
}

void OrtPlugin::describe(wire::Message& reply) const {
  reply.add("plugin", path_).add("plugin-version", version_).add("hardware", hardware_);
  std::string settings = version_.empty() ? "" : "provider " + version_;
  if (is_emulated()) {
    reply.add("ability", "emulated");
    settings += starts_with(name_, "QNN") ? ", on its emulator" : ", on a software driver";
  }
  reply.add("settings", settings);
}

#if ORT_API_VERSION >= 23

OrtPlugin::OrtPlugin(const Ort& ort, OrtEnv* env, std::string path, const std::string& provider,
                     const std::vector<std::string>& preload)
    : ort_(ort), env_(env), path_(std::move(path)) {
  if (ort.minor_version() < kFirstWithPlugins)
    throw Failure("provider", "a plugin provider needs ONNX Runtime 1.23 or later, and this is " + ort.version());
  // WebGPU heeds this only where it finds no GPU.
  ::setenv("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER", "1", 0);
  for (const std::string& library : preload) {
    if (::dlopen(library.c_str(), RTLD_NOW | RTLD_GLOBAL) == nullptr) throw Failure("provider", ::dlerror());
  }
  const std::string wanted = provider + "ExecutionProvider";
  ort.check(ort->RegisterExecutionProviderLibrary(env, provider.empty() ? "plugin" : wanted.c_str(), path_.c_str()),
            "provider");
  const OrtEpDevice* const* devices = nullptr;
  size_t count = 0;
  ort.check(ort->GetEpDevices(env, &devices, &count), "provider");
  for (size_t i = 0; i < count; ++i) {
    const OrtKeyValuePairs* metadata = ort->EpDevice_EpMetadata(devices[i]);
    const OrtHardwareDevice* hardware = ort->EpDevice_Device(devices[i]);
    const bool is_cpu = ort->HardwareDevice_Type(hardware) == OrtHardwareDeviceType_CPU;
    const bool is_better = device_ == nullptr || (is_on_cpu_ && !is_cpu);
    if (ort->GetKeyValue(metadata, "library_path") == nullptr || !is_better) continue;
    const char* version = ort->GetKeyValue(metadata, "version");
    device_ = devices[i];
    is_on_cpu_ = is_cpu;
    name_ = ort->EpDevice_EpName(devices[i]);
    version_ = version != nullptr ? version : "";
    hardware_ = std::to_string(ort->HardwareDevice_VendorId(hardware)) + ":" +
                std::to_string(ort->HardwareDevice_DeviceId(hardware));
  }
  if (device_ == nullptr) throw Failure("provider", "the plugin " + path_ + " finds no device of its own here");
  if (!provider.empty() && ::strncasecmp(name_.c_str(), wanted.c_str(), provider.size()) != 0)
    throw Failure("usage", "the plugin " + path_ + " is " + name_ + ", and not " + provider);
}

void OrtPlugin::append_to(OrtSessionOptions* session, Options options) const {
  if (starts_with(name_, "QNN")) {
    if (options.count("backend_type") == 0)
      options.emplace("backend_path", path_.substr(0, path_.rfind('/') + 1) + "libQnnHtp.so");
    // The emulator must be told which chip it is. This is the Snapdragon 8 Gen 3.
    if (is_on_cpu_ && options.count("htp_arch") == 0) options.emplace("soc_model", "57");
  }
  // Its compiled shaders then serve the next session.
  if (starts_with(name_, "WebGpu")) options.emplace("preserveDevice", "1");
  std::vector<const char*> keys;
  std::vector<const char*> values;
  for (const auto& [key, value] : options) {
    keys.push_back(key.c_str());
    values.push_back(value.c_str());
  }
  const auto* device = static_cast<const OrtEpDevice*>(device_);
  ort_.check(ort_->SessionOptionsAppendExecutionProvider_V2(session, env_, &device, 1, keys.data(), values.data(),
                                                            keys.size()),
             "provider");
}

#else

OrtPlugin::OrtPlugin(const Ort& ort, OrtEnv* env, std::string /*path*/, const std::string& /*provider*/,
                     const std::vector<std::string>& /*preload*/)
    : ort_(ort), env_(env) {
  throw Failure("provider", "for a plugin provider, build the worker with the header of ONNX Runtime 1.23 or later");
}

void OrtPlugin::append_to(OrtSessionOptions* /*session*/, Options /*options*/) const {}

#endif

}  // namespace assay::worker
