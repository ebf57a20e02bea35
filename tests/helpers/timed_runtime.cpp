// A plugin for models of one Relu whose runs take known times. Its options, in milliseconds or runs:
//   delay, load        each run, and the loading
//   stall, every       every so many runs take this long instead
//   warm               the first so many runs get faster, from six times the delay
//   wrong              from this run on, negative values leak
#include <assay/plugin.h>

#include <chrono>
#include <map>
#include <string>
#include <thread>
#include <vector>

namespace {

std::map<std::string, double> settings;

struct Session {
  int runs = 0;
  std::vector<float> values;
};

void pause_for(double milliseconds) {
  std::this_thread::sleep_for(std::chrono::duration<double, std::milli>(milliseconds));
}

AssayFailure load(void* /*state*/, const void* /*model*/, size_t /*bytes*/, void** session) {
  pause_for(settings["load"]);
  *session = new Session();
  return nullptr;
}

AssayFailure run(void* session, const AssayTensor* inputs, size_t /*count*/, AssayResults* results) {
  auto& [runs, values] = *static_cast<Session*>(session);
  ++runs;
  const bool stalls = settings["every"] > 0 && runs % static_cast<int>(settings["every"]) == 0;
  const double cold = runs < settings["warm"] ? 5 * (1 - (runs / settings["warm"])) : 0;
  pause_for(stalls ? settings["stall"] : settings["delay"] * (1 + cold));
  const auto* x = static_cast<const float*>(inputs->data);
  values.assign(x, x + assay_element_count(inputs));
  const float slope = settings["wrong"] > 0 && runs >= settings["wrong"] ? 0.1F : 0;
  for (float& value : values) value *= value < 0 ? slope : 1;
  AssayTensor output = *inputs;
  output.data = values.data();
  results->add(results, &output);
  return nullptr;
}

}  // namespace

AssayFailure assay_plugin_open(const AssayOption* options, size_t option_count, AssayPlugin* plugin) {
  for (size_t i = 0; i < option_count; ++i) settings[options[i].key] = std::stod(options[i].value);
  *plugin = {.abi = ASSAY_PLUGIN_VERSION,
             .name = "timed runtime",
             .version = "1",
             .load = load,
             .run = run,
             .unload = [](void* session) { delete static_cast<Session*>(session); }};
  return nullptr;
}
