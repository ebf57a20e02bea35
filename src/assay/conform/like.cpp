#include "assay/conform/like.h"

#include <algorithm>
#include <ranges>

#include "assay/base/progress.h"
#include "assay/inputs/samples.h"
#include "assay/interp/reference.h"
#include "assay/io/encode.h"
#include "assay/io/model_file.h"
#include "assay/ir/copier.h"
#include "assay/ir/cut_out.h"
#include "assay/ir/functions.h"
#include "assay/ir/order.h"
#include "assay/scenario/scenario.h"

namespace assay::conform {
namespace {

constexpr size_t kLongestChain = 6;

// Some of the model's nodes, with the values that the model gives them.
struct Excerpt {
  Model model;
  TensorMap inputs;
  std::vector<std::string> free;  // the inputs that may have any other values
};

bool is_output(const Value* value) { return value != nullptr && std::ranges::contains(value->graph().outputs, value); }

// From a node on, as long as each result has one reader, and up to the next node with a matrix or a filter.
Group chain_from(const Node* node) {
  const auto has_weights = [](const Node* each) {
    return std::ranges::any_of(each->dependencies(), [](const Value* value) {
      return value->constant() != nullptr &&
             std::ranges::count_if(value->constant()->dims(), [](int64_t size) { return size > 1; }) > 1;
    });
  };
  Group chain{node};
  while (chain.size() < kLongestChain && chain.back()->outputs().size() == 1 && chain.back()->outputs()[0] != nullptr) {
    const auto& uses = chain.back()->outputs()[0]->uses();
    if (uses.size() != 1 || (chain.size() > 1 && has_weights(uses[0].node))) break;
    chain.push_back(uses[0].node);
  }
  return chain;
}

// Groups with the same key differ only in the values of their large weights.
std::string key_of(const Group& group, const TensorMap& values) {
  constexpr int64_t kLongestSetting = 8;
  std::string key;
  for (const Node* node : group) {
    key += io::operation_of(*node) + (node != group.back() && is_output(node->outputs()[0]) ? " shown" : "");
    for (const Value* value : node->dependencies()) {
      const Tensor& tensor = value->constant() != nullptr ? *value->constant() : values.at(value->name);
      key += text(" {} {}", tensor.type_text(), is_constant(*value));
      if (is_integer(tensor.dtype()) && tensor.size() <= kLongestSetting) key += tensor.bytes().view();
    }
  }
  return key;
}

Excerpt excerpt_of(const Model& model, const Group& group, const TensorMap& values,
                   const std::unordered_set<const Node*>& without_data) {
  std::vector<const Value*> outputs;
  // A fusion may spoil an inner result that the model also gives.
  for (const Node* node : group | std::views::take(group.size() - 1))
    std::ranges::copy_if(node->outputs(), std::back_inserter(outputs), is_output);
  std::ranges::copy_if(group.back()->outputs(), std::back_inserter(outputs),
                       [](const Value* v) { return v != nullptr; });
  const auto type_of = [&](const Value& value) { return type_holding(value, values.at(value.name)); };
  // Sizes and scales are constants once the model's shapes are fixed.
  TensorMap settings;
  for (const Node* node : group) {
    for (const Value* value : node->dependencies()) {
      if (!is_constant(*value) && without_data.contains(value->producer()))
        settings[value->name] = values.at(value->name);
    }
  }
  Excerpt excerpt{with_constants(cut_out(model, {group, outputs, type_of}), settings)};
  for (const Value* input : excerpt.model.graph->required_inputs()) {
    const Tensor& tensor = excerpt.inputs[input->name] = values.at(input->name);
    if (is_float(tensor.dtype())) excerpt.free.push_back(input->name);
  }
  return excerpt;
}

Case case_of(const Excerpt& excerpt, const Plan& plan) {
  Case made{.plan = plan, .model = excerpt.model, .inputs = excerpt.inputs};
  for (const std::string& name : excerpt.free) {
    Tensor& tensor = made.inputs.at(name);
    Random random(plan.seed, name);
    if (const auto replaced = plan.replaced.find(made.data.size()); replaced != plan.replaced.end()) {
      if (replaced->second.dims() != tensor.dims()) invalid_model("its shapes are the model's");
      tensor = replaced->second;
    } else {
      tensor = values_of(plan.edge == EdgeCase::kEmpty ? EdgeCase::kOrdinary : plan.edge, tensor.dtype(), tensor.dims(),
                         random);
    }
    made.data.push_back(tensor);
  }
  made.values = interp::all_values(made.model, made.inputs);
  return made;
}

}  // namespace

std::vector<Recipe> recipes_like(const Path& path, const inputs::Options& inputs, std::set<std::string>& left_out) {
  const Progress progress("reading the model's nodes");
  Model loaded = io::load_model(path);
  std::vector<Finding> notes = put_in_order(loaded);
  const Model model = inline_functions(loaded);
  const TensorMap values = interp::all_values(model, scenario::find_samples(model, inputs)[0].load(notes));
  const std::unordered_set<const Node*> without_data = nodes_without_data(*model.graph);

  std::map<std::tuple<bool, std::string, DType>, std::vector<Excerpt>> rows;
  std::set<std::string> seen;
  std::unordered_set<const Node*> chained;
  for (const Node* node : model.graph->nodes()) {
    if (without_data.contains(node) && !interp::is_random(*node, model)) continue;
    const auto first = std::ranges::find_if(node->outputs(), [](const Value* value) { return value != nullptr; });
    if (first == node->outputs().end()) continue;
    const DType type = values.at((*first)->name).dtype();
    if (interp::is_random(*node, model) || !std::ranges::contains(all_types(), type)) {
      left_out.insert(node->op_type);
      continue;
    }
    std::vector<Group> groups{{node}};
    if (const Group chain = chain_from(node); chain.size() > 1 && !chained.contains(node)) {
      groups.push_back(chain);
      chained.insert_range(chain | std::views::take(chain.size() - 1));
    }
    for (const Group& group : groups) {
      if (!seen.insert(key_of(group, values)).second) continue;
      const std::vector<std::string> names(std::from_range, group | std::views::transform(&Node::op_type));

      rows[{group.size() > 1, join(names, "+"), type}].push_back(excerpt_of(model, group, values, without_data));
    }
  }

  std::vector<Recipe> recipes;
  for (auto& [key, excerpts] : rows) {
    recipes.push_back({.name = std::get<std::string>(key),
                       .types = {std::get<DType>(key)},
                       .forms = excerpts.size(),
                       .opset = opset_version(model.opsets, "")});
    recipes.back().copy = [own = std::move(excerpts)](const Plan& plan) { return case_of(own.at(plan.form), plan); };
  }
  return recipes;
}

}  // namespace assay::conform
