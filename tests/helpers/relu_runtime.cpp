// A plugin that is a whole runtime, for models of one Relu. Its option `fault` is leaks, short or abi.
#include <assay/plugin.h>

#include <string>
#include <string_view>
#include <vector>

namespace {

std::string fault;

AssayFailure load(void* /*state*/, const void* model, size_t bytes, void** session) {
  if (!std::string_view(static_cast<const char*>(model), bytes).contains("Relu")) return "only Relu is known";
  *session = new std::vector<float>();
  return nullptr;
}

AssayFailure run(void* session, const AssayTensor* inputs, size_t /*count*/, AssayResults* results) {
  auto& values = *static_cast<std::vector<float>*>(session);
  const auto* x = static_cast<const float*>(inputs->data);
  values.assign(x, x + assay_element_count(inputs));
  const float slope = fault == "leaks" ? 0.01F : 0;
  for (float& value : values) value *= value < 0 ? slope : 1;
  AssayTensor output = *inputs;
  output.data = values.data();
  output.bytes -= fault == "short" ? sizeof(float) : 0;
  results->add(results, &output);
  return nullptr;
}

}  // namespace

AssayFailure assay_plugin_open(const AssayOption* options, size_t option_count, AssayPlugin* plugin) {
  if (option_count > 0) fault = options->value;
  *plugin = {.abi = fault == "abi" ? ASSAY_PLUGIN_VERSION + 1U : ASSAY_PLUGIN_VERSION,
             .name = "relu runtime",
             .version = "2",
             .load = load,
             .run = run,
             .unload = [](void* session) { delete static_cast<std::vector<float>*>(session); }};
  return nullptr;
}
