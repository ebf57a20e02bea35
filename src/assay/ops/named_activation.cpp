#include "assay/ops/named_activation.h"

#include <algorithm>
#include <array>

namespace assay::ops {
namespace {

struct Entry {
  std::string_view name;
  size_t parameters;
};

constexpr auto kActivations = std::to_array<Entry>({
    {"Affine", 2},
    {"Clip", 2},
    {"Elu", 1},
    {"HardSigmoid", 2},
    {"HardSwish", 0},
    {"LeakyRelu", 1},
    {"Relu", 0},
    {"ScaledTanh", 2},
    {"Selu", 2},
    {"Sigmoid", 0},
    {"Softplus", 0},
    {"Softsign", 0},
    {"Tanh", 0},
    {"ThresholdedRelu", 1},
});

const Entry& entry_for(const std::string& name) {
  const auto* entry =
      std::ranges::find(kActivations, lowercase(name), [](const Entry& each) { return lowercase(each.name); });
  if (entry == kActivations.end()) unsupported("the reference does not know the activation \"{}\"", name);
  return *entry;
}

}  // namespace

size_t NamedActivation::parameter_count() const { return entry_for(name).parameters; }

Item NamedActivation::apply(Composer& k, const Item& x) const {
  const Entry& entry = entry_for(name);
  const auto number = [&](size_t i, double fallback) {
    return Composer::number(x, i < parameters.size() ? parameters[i] : fallback);
  };
  if (entry.name == "Affine") return k("Add", {k("Mul", {x, number(0, 1)}), number(1, 0)});
  if (entry.name == "ScaledTanh") return k("Mul", {k("Tanh", {k("Mul", {x, number(1, 1)})}), number(0, 1)});
  if (entry.name == "Clip") return k("Clip", {x, number(0, lowest_of(x.dtype())), number(1, highest_of(x.dtype()))});
  const std::array names{"alpha", entry.name == "Selu" ? "gamma" : "beta"};
  Attributes attributes;
  for (size_t i = 0; i < std::min(entry.parameters, parameters.size()); ++i)
    attributes.push_back(with_number(names.at(i), parameters[i]));
  return k(entry.name, {x}, std::move(attributes));
}

}  // namespace assay::ops
