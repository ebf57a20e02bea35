#include "worker/engines/ort/native/ort_settings.h"

#include <sched.h>
#include <strings.h>

#include <algorithm>

#include "worker/suggest.h"

namespace assay::worker {
namespace {

constexpr std::string_view kSuffix = "ExecutionProvider";

std::string short_name(const std::string& provider) { return provider.substr(0, provider.rfind(kSuffix)); }

std::vector<std::string> providers_of(const Ort& ort) {
  char** names = nullptr;
  int count = 0;
  ort.check(ort->GetAvailableProviders(&names, &count));
  std::vector<std::string> providers(names, names + count);
  ort.check(ort->ReleaseAvailableProviders(names, count));
  std::transform(providers.begin(), providers.end(), providers.begin(), short_name);
  return providers;
}

// Empty if it is not among them.
std::string provider_among(const std::vector<std::string>& available, const std::string& wanted) {
  for (const std::string& name : available) {
    if (::strcasecmp(name.c_str(), short_name(wanted).c_str()) == 0) return name;
  }
  return {};
}

std::string taken(Options& options, const std::string& key) {
  auto entry = options.extract(key);
  return entry ? std::move(entry.mapped()) : std::string();
}

std::string find_provider(const std::vector<std::string>& available, const std::string& wanted) {
  if (std::string name = provider_among(available, wanted); !name.empty()) return name;
  throw Failure("provider",
                "this ONNX Runtime has no provider \"" + wanted + "\", only " + alternatives(available, ", "));
}

GraphOptimizationLevel parse_level(const std::string& value) {
  if (value == "none") return ORT_DISABLE_ALL;
  if (value == "basic") return ORT_ENABLE_BASIC;
  if (value == "extended") return ORT_ENABLE_EXTENDED;
  if (value == "all") return ORT_ENABLE_ALL;
  throw Failure("usage", "level must be none, basic, extended or all, not \"" + value + "\"");
}

}  // namespace

OrtSettings::OrtSettings(const Ort& ort, OrtEnv* env, Options options) : ort_(ort), available_(providers_of(ort)) {
  register_plugin(env, options);
  for (const auto& [key, value] : options) set(key, value);
  std::ignore = session_options();  // A provider that cannot start says so now.
}

// A plugin that was merely found gives way to the library's own provider of that name.
void OrtSettings::register_plugin(OrtEnv* env, Options& options) {
  const std::string wanted = options.count("provider") > 0 ? short_name(options.at("provider")) : "";
  const std::string installed = taken(options, "installed-plugin");
  const std::vector<std::string> preload = paths_in(taken(options, "preload"));
  std::string path = taken(options, "plugin");
  if (path.empty() && provider_among(available_, wanted).empty()) path = installed;
  if (path.empty()) return;
  plugin_ = std::make_shared<const OrtPlugin>(ort_, env, path, wanted, preload);
  options["provider"] = available_.emplace_back(short_name(plugin_->name()));
}

OrtSettings OrtSettings::with(const Options& options) const {
  OrtSettings changed = *this;
  for (const auto& [key, value] : options) changed.set(key, value);
  return changed;
}

void OrtSettings::set(const std::string& key, const std::string& value) {
  if (key == "provider") {
    provider_ = find_provider(available_, value);
  } else if (key == "threads") {
    threads_ = parse_threads(value);
  } else if (key == "arena") {
    arena_ = one_of(key, value, {"on", "exact", "off"});
  } else if (key == "pin") {
    is_pinned_ = one_of(key, value, {"on", "off"}) == "on";
  } else if (key == "spin") {
    config_["session.intra_op.allow_spinning"] = one_of(key, value, {"on", "off"}) == "on" ? "1" : "0";
  } else if (key == "level") {
    level_ = parse_level(value);
  } else if (key == "disable") {
    std::string& names = config_["optimization.disable_specified_optimizers"] = disabled_ = value;
    std::replace(names.begin(), names.end(), '+', ';');
  } else if (key == "extension") {
    extensions_ = paths_in(value);
  } else if (starts_with(key, "provider.")) {
    provider_options_[key.substr(key.find('.') + 1)] = value;
  } else if (starts_with(key, "config.")) {
    config_[key.substr(key.find('.') + 1)] = value;
  } else {
    no_such_option("ort", key,
                   {"lib", "python", "provider", "plugin", "threads", "pin", "spin", "arena", "level", "disable",
                    "extension", "provider.KEY", "config.KEY"});
  }
}

std::string OrtSettings::precision() const {
  bool uses_tf32 = provider_ == "CUDA" || provider_ == "Tensorrt" || provider_ == "NvTensorRTRTX";
  for (const auto& [key, value] : provider_options_) {
    const bool is_on = value == "1" || ::strcasecmp(value.c_str(), "true") == 0;
    const std::string flag = key.substr(key.find('_') + 1);  // after "trt_" or "migraphx_"
    if (is_on && flag == "bf16_enable") return "bf16";
    if ((is_on && flag == "fp16_enable") || (key == "precision" && value == "FP16")) return "fp16";
    if (key == "use_tf32") uses_tf32 &= is_on;
  }
  return uses_tf32 ? "tf32" : "float32";
}

// The first core is left to the caller, whose thread works too. ONNX Runtime counts cores from 1.
void OrtSettings::pin_threads(OrtSessionOptions* options) const {
  cpu_set_t allowed;
  if (threads_ == 0) throw Failure("usage", "pin=on needs a number of threads, as in threads=4,pin=on");
  if (threads_ == 1 || ::sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  std::vector<int> cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed)) cores.push_back(core + 1);
  }
  std::string list;
  for (int i = 1; i < threads_; ++i) list += (i > 1 ? ";" : "") + std::to_string(cores[i % cores.size()]);
  ort_.check(ort_->AddSessionConfigEntry(options, "session.intra_op_thread_affinities", list.c_str()), "usage");
}

OrtOwner<OrtSessionOptions> OrtSettings::session_options() const {
  auto options = ort_.make(ort_->ReleaseSessionOptions, ort_->CreateSessionOptions);
  ort_.check(ort_->SetIntraOpNumThreads(options.get(), threads_));
  ort_.check(ort_->SetSessionGraphOptimizationLevel(options.get(), level_));
  for (const auto& [key, value] : config_) {
    ort_.check(ort_->AddSessionConfigEntry(options.get(), key.c_str(), value.c_str()), "usage");
  }
  if (is_pinned_) pin_threads(options.get());
  if (arena_ == "off") ort_.check(ort_->DisableCpuMemArena(options.get()));
  if (has_exact_arena()) ort_.check(ort_->AddSessionConfigEntry(options.get(), "session.use_env_allocators", "1"));
  for (const std::string& path : extensions_)
    ort_.check(ort_->RegisterCustomOpsLibrary_V2(options.get(), path.c_str()), "usage");
  if (wants_cpu()) return options;
  if (plugin_) {
    plugin_->append_to(options.get(), provider_options_);
  } else {
    append_provider(options.get(), provider_, provider_options_);
  }
  if (!second_provider().empty()) {
    Options shared;
    if (provider_options_.count("device_id") > 0) shared["device_id"] = provider_options_.at("device_id");
    append_provider(options.get(), second_provider(), shared);
  }
  // Only the verbose log tells which provider each node went to.
  ort_.check(ort_->SetSessionLogSeverityLevel(options.get(), ORT_LOGGING_LEVEL_VERBOSE));
  return options;
}

void OrtSettings::append_provider(OrtSessionOptions* options, const std::string& provider, const Options& given) const {
  std::vector<const char*> keys;
  std::vector<const char*> values;
  for (const auto& [key, value] : given) {
    keys.push_back(key.c_str());
    values.push_back(value.c_str());
  }
  if (has_exact_arena() && provider == "CUDA" && given.count("arena_extend_strategy") == 0) {
    keys.push_back("arena_extend_strategy");
    values.push_back("kSameAsRequested");
  }
  // The older providers each have functions of their own.
  const auto append_with = [&](auto create, auto release, auto update, auto append) {
    const auto own = ort_.make(release, create);
    // Reading options loads the provider's libraries. With none to read, only that can fail.
    ort_.check(update(own.get(), keys.data(), values.data(), 0), "provider");
    ort_.check(update(own.get(), keys.data(), values.data(), keys.size()), "usage");
    ort_.check(append(options, own.get()), "provider");
  };
  if (provider == "CUDA") {
    append_with(ort_->CreateCUDAProviderOptions, ort_->ReleaseCUDAProviderOptions, ort_->UpdateCUDAProviderOptions,
                ort_->SessionOptionsAppendExecutionProvider_CUDA_V2);
  } else if (provider == "Tensorrt") {
    append_with(ort_->CreateTensorRTProviderOptions, ort_->ReleaseTensorRTProviderOptions,
                ort_->UpdateTensorRTProviderOptions, ort_->SessionOptionsAppendExecutionProvider_TensorRT_V2);
  } else if (provider == "ROCM") {
    append_with(ort_->CreateROCMProviderOptions, ort_->ReleaseROCMProviderOptions, ort_->UpdateROCMProviderOptions,
                ort_->SessionOptionsAppendExecutionProvider_ROCM);
  } else if (provider == "CANN") {
    append_with(ort_->CreateCANNProviderOptions, ort_->ReleaseCANNProviderOptions, ort_->UpdateCANNProviderOptions,
                ort_->SessionOptionsAppendExecutionProvider_CANN);
  } else if (provider == "Dnnl") {
    append_with(ort_->CreateDnnlProviderOptions, ort_->ReleaseDnnlProviderOptions, ort_->UpdateDnnlProviderOptions,
                ort_->SessionOptionsAppendExecutionProvider_Dnnl);
  } else {
    // Newer libraries take the full name of every provider, and older ones a short name of their own.
    static const Options kOlderNames{{"Azure", "AZURE"}, {"Xnnpack", "XNNPACK"}, {"Js", "JS"}, {"WebNN", "WEBNN"}};
    const auto append = [&](const std::string& name) {
      return ort_->SessionOptionsAppendExecutionProvider(options, name.c_str(), keys.data(), values.data(),
                                                         keys.size());
    };
    if (OrtStatus* status = append(provider + std::string(kSuffix))) {
      ort_->ReleaseStatus(status);
      ort_.check(append(kOlderNames.count(provider) > 0 ? kOlderNames.at(provider) : provider), "provider");
    }
  }
}

}  // namespace assay::worker
