#include "worker/engines/openvino/native/openvino_ports.h"

#include <algorithm>
#include <map>

namespace assay::worker {
namespace {

// The inputs or the outputs of a compiled model.
class Ports {
 public:
  // The functions for outputs have the same types as those for inputs.
  using ByIndex = OpenVino::Symbol<decltype(ov_compiled_model_input_by_index)>;
  using ByName = OpenVino::Symbol<decltype(ov_compiled_model_input_by_name)>;

  Ports(const OpenVino& ov, const OpenVino::CompiledModel& compiled, size_t count, ByIndex by_index, ByName by_name)
      : ov_(ov), compiled_(compiled), by_name_(by_name) {
    for (size_t i = 0; i < count; ++i) {
      const auto port = ov.make(ASSAY_OV(ov_output_const_port_free), by_index, compiled.get(), i);
      if (const std::string name = first_name_of(port.get()); !name.empty()) places_.emplace(name, i);
    }
  }

  // A port may have several names, and the C API shows only the first.
  [[nodiscard]] size_t find(std::string_view name) const {
    ov_output_const_port_t* port = nullptr;
    if (ov_[by_name_](compiled_.get(), std::string(name).c_str(), &port) != OK) return kNoPort;
    const std::shared_ptr<ov_output_const_port_t> owner(port, ov_[ASSAY_OV(ov_output_const_port_free)]);
    const auto place = places_.find(first_name_of(port));
    return place != places_.end() ? place->second : kNoPort;
  }

 private:
  [[nodiscard]] std::string first_name_of(const ov_output_const_port_t* port) const {
    char* name = nullptr;
    return ov_[ASSAY_OV(ov_port_get_any_name)](port, &name) == OK ? ov_.take(name) : "";
  }

  const OpenVino& ov_;
  const OpenVino::CompiledModel& compiled_;
  ByName by_name_;
  std::map<std::string, size_t> places_;
};

// Whether the order can place the rest: there are as many ports as names, and each that was found is in its own place.
bool is_in_order(const std::vector<size_t>& places, size_t count) {
  for (size_t i = 0; i < places.size(); ++i) {
    if (places[i] != kNoPort && places[i] != i) return false;
  }
  return places.size() == count;
}

}  // namespace

std::vector<std::string> match_inputs(const OpenVino& ov, const OpenVino::CompiledModel& compiled,
                                      const wire::Message& load) {
  const auto count = ov.get<size_t>(ASSAY_OV(ov_compiled_model_inputs_size), compiled.get());
  const Ports ports(ov, compiled, count, ASSAY_OV(ov_compiled_model_input_by_index),
                    ASSAY_OV(ov_compiled_model_input_by_name));
  const std::vector<std::string_view> names = load.all("input");
  std::vector<size_t> places;
  std::vector<std::string> matched(count);
  for (const std::string_view name : names) {
    if (places.emplace_back(ports.find(name)) != kNoPort) matched[places.back()] = name;
  }
  const auto is_done = [&] { return std::find(matched.begin(), matched.end(), "") == matched.end(); };
  size_t inputs_seen = 0;
  for (const auto& [key, value] : load.fields()) {
    if (key == "input") ++inputs_seen;
    if (key != "alias" || places.at(inputs_seen - 1) != kNoPort || is_done()) continue;
    const size_t place = ports.find(value);
    if (place == kNoPort || !matched[place].empty()) continue;
    places[inputs_seen - 1] = place;
    matched[place] = names[inputs_seen - 1];
  }
  if (is_done()) return matched;
  if (!is_in_order(places, count)) throw Failure("refused", "its inputs have other names than the ONNX model's");
  return {names.begin(), names.end()};
}

std::vector<size_t> match_outputs(const OpenVino& ov, const OpenVino::CompiledModel& compiled, size_t count,
                                  const std::vector<std::string_view>& names, bool is_from_file) {
  std::vector<size_t> places(names.size(), kNoPort);
  if (is_from_file) {
    const Ports ports(ov, compiled, count, ASSAY_OV(ov_compiled_model_output_by_index),
                      ASSAY_OV(ov_compiled_model_output_by_name));
    std::transform(names.begin(), names.end(), places.begin(), [&](std::string_view name) { return ports.find(name); });
  }
  if (!is_in_order(places, count)) return places;
  for (size_t i = 0; i < count; ++i) places[i] = i;
  return places;
}

}  // namespace assay::worker
