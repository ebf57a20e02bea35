#include "worker/engines/ort/plugins.h"

#include <array>
#include <cstdlib>

#include "assay/base/files.h"

namespace assay::engines::ort {
namespace {

constexpr std::array kPlugins{
    PluginProvider{"webgpu", "WebGpu", "onnxruntime-ep-webgpu", "onnxruntime_ep_webgpu",
                   "libonnxruntime_providers_webgpu.so", "WebGPU, on Vulkan",
                   "a Vulkan driver; with no GPU, conda-forge's mesa-lavapipe and libvulkan-loader will do"},
    PluginProvider{"qnn", "QNN", "onnxruntime-qnn", "onnxruntime_qnn", "libonnxruntime_providers_qnn.so",
                   "Qualcomm's Hexagon NPU, or on x86 its emulator", ""},
    PluginProvider{"openvino", "OpenVINO", "onnxruntime-ep-openvino", "onnxruntime_ep_openvino",
                   "libonnxruntime_providers_openvino_plugin.so", "OpenVINO", "an Intel processor, GPU or NPU"},
    PluginProvider{"tensorrt-rtx", "NvTensorRTRTX", "onnxruntime-ep-nv-tensorrt-rtx", "onnxruntime_ep_nv_tensorrt_rtx",
                   "libonnxruntime_providers_nv_tensorrt_rtx.so", "TensorRT for RTX", "an NVIDIA RTX GPU"},
};

std::string letters_of(std::string_view name) {
  std::string letters = lowercase(name);
  std::erase_if(letters, [](char c) { return c == '-' || c == '_'; });
  return letters.substr(0, letters.rfind("executionprovider"));
}

std::vector<Path> environments_from(const std::string& first) {
  std::vector<Path> all = environments();
  if (!first.empty()) all.insert(all.begin(), first);
  return all;
}

// A conda environment keeps Vulkan's loader in lib/, and the files that name its drivers in share/vulkan/icd.d/.
std::vector<std::string> vulkan_loader(const std::string& environment, Host& host) {
  constexpr std::string_view kLoader = "lib/libvulkan.so.1";
  for (const char* variable : {"VK_DRIVER_FILES", "VK_ICD_FILENAMES"}) {
    const char* drivers = std::getenv(variable);
    if (drivers == nullptr || *drivers == 0) continue;
    for (Path folder = split(drivers, ':')[0]; folder.has_relative_path(); folder = folder.parent_path()) {
      if (is_there(folder / kLoader)) return {folder / kLoader};
    }
    return {};
  }
  for (const Path& each : environments_from(environment)) {
    if (!is_there(each / kLoader) || !is_folder(each / "share/vulkan/icd.d")) continue;
    host.variables.push_back("VK_ADD_DRIVER_FILES=" + (each / "share/vulkan/icd.d").string());
    return {each / kLoader};
  }
  return {};
}

}  // namespace

const PluginProvider* plugin_named(const std::string& provider) {
  const auto* found = std::ranges::find_if(kPlugins, [wanted = letters_of(provider)](const PluginProvider& each) {
    return letters_of(each.name) == wanted || letters_of(each.registered) == wanted;
  });
  return found != kPlugins.end() ? found : nullptr;
}

const PluginProvider* plugin_in(const Path& library) {
  const auto* found = std::ranges::find(kPlugins, library.filename().string(), &PluginProvider::library);
  return found != kPlugins.end() ? found : nullptr;
}

std::optional<Path> installed_library(const PluginProvider& plugin, const std::string& environment) {
  for (const Path& each : environments_from(environment)) {
    if (const auto found = library_under(each, plugin.library, plugin.folder)) return std::filesystem::absolute(*found);
  }
  return std::nullopt;
}

std::vector<std::string> libraries_before(const PluginProvider& plugin, const Path& library,
                                          const std::string& environment, Host& host) {
  if (plugin.name == "webgpu") return vulkan_loader(environment, host);
  // NVIDIA's wheel has these under their full versions, and makes the usual links only when Python imports it.
  std::vector<std::string> libraries;
  for (const char* name : {"libcudart.so.", "libtensorrt_rtx.so.", "libtensorrt_onnxparser_rtx.so."}) {
    if (const auto found = library_under(library.parent_path(), name, plugin.folder)) libraries.push_back(*found);
  }
  return libraries;
}

std::string how_to_get(const PluginProvider& plugin) {
  return text("pip install {} beside assay, or name its environment with python=PATH{}{}", plugin.wheel,
              plugin.needs.empty() ? "" : "; it needs ", plugin.needs);
}

std::vector<Addition> plugin_additions() {
  std::vector<Addition> additions;
  for (const PluginProvider& plugin : kPlugins) {
    additions.push_back(
        {text("provider={}", plugin.name), text("ONNX Runtime's provider for {}", plugin.summary), how_to_get(plugin)});
  }
  return additions;
}

}  // namespace assay::engines::ort
