#include "assay/convert/positions.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "assay/ir/attributes.h"
#include "assay/ir/group.h"
#include "assay/rewrite/patch.h"
#include "assay/tensor/elements.h"

namespace assay::conversion {
namespace {

using rewrite::input_of;
using rewrite::is_any_of;

// What a tensor's numbers represent. Most results take the highest Content among their operands.
enum class Content : uint8_t {
  kOther,
  kFlags,      // zeros and ones, whose sum is a count
  kIntegers,   // from an input of integers, which may be positions, lengths or a mask
  kPositions,  // from sizes, ranges and counts
};

// A constant this low marks the places that attention ignores.
constexpr double kMasked = -1e4;

// These operators turn a position into a position, perhaps scaled or shifted.
bool is_arithmetic(const Node& node) {
  return is_any_of(node,
                   {"Abs",       "Add",   "Cast",  "CastLike",   "Ceil",      "Clip",       "CumSum",    "Div",
                    "Exp",       "Floor", "Log",   "Max",        "Mean",      "Min",        "Mod",       "Mul",
                    "Neg",       "Pow",   "Range", "Reciprocal", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd",
                    "ReduceSum", "Relu",  "Round", "Sqrt",       "Sub",       "Sum",        "Where"});
}

class PositionFinder {
 public:
  PositionFinder(const Model& model, const interp::Inference& types, DType half)
      : model_(model), types_(types), half_(half) {}

  std::set<const Node*> run() {
    const Graph& graph = *model_.graph;
    for (const Value* input : graph.inputs) {
      const bool is_mask = lowercase(input->name).contains("mask");
      if (holds_floats(input) && is_mask) contents_[input] = Content::kFlags;
      if (holds_floats(input) && !is_mask) data_.insert(input);
      if (is_wide_integer(input)) contents_[input] = Content::kIntegers;
    }
    follow(graph);
    trace_back(graph);
    return std::move(found_);
  }

 private:
  [[nodiscard]] DType dtype_of(const Value* value) const { return types_.known(value).type.dtype; }
  [[nodiscard]] bool holds_floats(const Value* value) const { return is_float(dtype_of(value)); }
  [[nodiscard]] bool is_wide_integer(const Value* value) const {
    return is_integer(dtype_of(value)) && bits_of(dtype_of(value)) > 8;
  }

  // A constant of whole or evenly spaced numbers counts as positions if the 16-bit type cannot hold it exactly.
  Content content_of(const Value* value) {
    const auto [known, is_new] = contents_.try_emplace(value, Content::kOther);
    const Tensor* table = is_new && value != nullptr ? value->constant() : nullptr;
    if (table == nullptr || table->dtype() != DType::kFloat32 || table->size() < 2) return known->second;
    const double first = number_at(*table, 0);
    const double step = number_at(*table, 1) - first;
    bool are_whole = true;
    bool are_even = table->size() > 2 && step != 0;
    for (int64_t i = 0; i < table->size(); ++i) {
      const double number = number_at(*table, i);
      are_whole &= number == std::floor(number) && number > kMasked;
      are_even &= std::abs(number - first - (step * static_cast<double>(i))) < std::abs(step) / 4;
      if (!are_whole && !are_even) return known->second;
    }
    if (convert(convert(*table, half_), DType::kFloat32) != *table) known->second = Content::kPositions;
    return known->second;
  }

  // Each result is one product, with no sum. That is how rotary embeddings multiply positions and frequencies.
  [[nodiscard]] bool is_outer_product(const Node& node) const {
    if (node.is("Einsum")) {
      const std::vector<std::string> sides = split(attribute_or<std::string>(node, "equation", ""), '>');
      const auto stays = [&](unsigned char c) {
        return std::isalpha(c) == 0 ||
               (sides.size() > 1 ? sides[1].contains(static_cast<char>(c)) : std::ranges::count(sides[0], c) == 1);
      };
      return !sides.empty() && std::ranges::all_of(sides[0], stays);
    }
    if (!node.is("MatMul")) return false;
    const Shape a = types_.known(input_of(node, 0)).type.shape.value_or(Shape{});
    const Shape b = types_.known(input_of(node, 1)).type.shape.value_or(Shape{});
    return (!a.empty() && a.back() == 1) || (b.size() > 1 && b.end()[-2] == 1);
  }

  [[nodiscard]] bool passes_on(const Node& node) const {
    return is_arithmetic(node) || interp::only_moves(node, model_) || is_outer_product(node);
  }

  // The inputs that give the result its numbers, unlike indices, shapes and conditions.
  [[nodiscard]] std::vector<const Value*> operands_of(const Node& node) const {
    if (is_any_of(node, {"Shape", "Size", "ConstantOfShape"})) return {};
    if (is_any_of(node, {"Cast", "CastLike", "Expand", "Gather", "GatherElements", "GatherND", "Reshape", "Resize",
                         "Slice", "Tile"}))
      return {input_of(node, 0)};
    std::vector<const Value*> operands = node.dependencies();
    if (holds_floats(node.outputs()[0]))
      std::erase_if(operands, [&](const Value* each) { return !holds_floats(each); });
    return operands;
  }

  // Whether the node builds an attention mask from a very negative constant. A Where counts only if its condition is a
  // Cast of one of its own operands, since it passes other operands through unchanged.
  [[nodiscard]] static bool masks(const Node& node) {
    if (node.is("Where")) {
      const Node* test = input_of(node, 0) != nullptr ? input_of(node, 0)->producer() : nullptr;
      while (test != nullptr && test->is("Cast") && !std::ranges::contains(node.inputs(), input_of(*test, 0)))
        test = input_of(*test, 0)->producer();
      if (test == nullptr || !test->is("Cast")) return false;
    }
    return std::ranges::any_of(node.inputs(), [](const Value* input) {
      const Tensor* constant = input != nullptr ? input->constant() : nullptr;
      return constant != nullptr && is_float(constant->dtype()) && constant->size() == 1 &&
             number_at(*constant, 0) <= kMasked;
    });
  }

  // `highest` is the highest Content among the operands.
  Content result_of(const Node& node, Content highest) {
    const Value* first = input_of(node, 0);
    if (types_.known(node.outputs()[0]).elements) return Content::kOther;  // A constant cannot grow with the input.
    if (dtype_of(node.outputs()[0]) == DType::kBool || node.is("ConstantOfShape")) return Content::kFlags;
    if (is_any_of(node, {"Shape", "Size", "Range"})) return Content::kPositions;
    // A cumulative sum grows with the length, whatever it adds up. So does a sum of broadcast constants.
    if (node.is("CumSum") || (node.is("ReduceSum") && (highest != Content::kOther || !data_.contains(first))))
      return Content::kPositions;
    if (is_any_of(node, {"Cast", "CastLike"}) && highest == Content::kOther && !holds_floats(first))
      return is_wide_integer(first) ? Content::kPositions : Content::kFlags;
    if (!passes_on(node)) return Content::kOther;
    const bool has_data = std::ranges::any_of(node.inputs(), [&](const Value* each) { return data_.contains(each); });
    // Data that is masked, or divided by a count, is plain data again.
    if (has_data && (highest == Content::kFlags || (node.is("Mul") && highest == Content::kIntegers)))
      return Content::kOther;
    return node.is("Div") && data_.contains(first) ? content_of(first) : highest;
  }

  // A Loop's body gives its condition first, so the outputs are matched from the end.
  Content content_from_subgraphs(const Node& node, size_t output) {
    Content content = Content::kOther;
    const size_t from_end = node.outputs().size() - output;
    for (const Graph* body : node.subgraphs()) {
      if (from_end <= body->outputs.size())
        content = std::max(content, content_of(body->outputs[body->outputs.size() - from_end]));
    }
    return content;
  }

  // A float that a loop carries, and that starts from no data, may count the rounds. A running sum grows with them too.
  void enter(const Node& owner, const Graph& body) {
    for (const auto [input, first] : std::views::zip(body.inputs, owner.inputs())) {
      if (data_.contains(first)) data_.insert(input);
      contents_[input] = is_wide_integer(input) ? Content::kPositions : content_of(first);
      if (!holds_floats(input)) continue;
      for (const Use& use : input->uses()) {
        if (is_any_of(*use.node, {"Add", "Sub", "Sum"}) && std::ranges::contains(body.outputs, use.node->outputs()[0]))
          found_.insert(use.node);
      }
      const Tensor* start = first != nullptr ? first->constant() : nullptr;
      if (start != nullptr && start->size() == 1) contents_[input] = Content::kPositions;
    }
  }

  void follow(const Graph& graph) {
    for (const Node* node : graph.nodes()) {
      if (node->outputs().empty() || node->outputs()[0] == nullptr || node->is("Constant")) continue;
      const std::vector<const Value*> operands = operands_of(*node);
      Content highest = Content::kOther;
      for (const Value* operand : operands) highest = std::max(highest, content_of(operand));
      if (highest == Content::kIntegers && masks(*node)) highest = Content::kFlags;
      const Content result = result_of(*node, highest);
      for (const Graph* body : node->subgraphs()) {
        enter(*node, *body);
        follow(*body);
      }
      if (std::max(highest, result) >= Content::kIntegers) found_.insert(node);
      // What is looked up in a table of weights is data too.
      const bool is_data =
          std::ranges::any_of(operands, [&](const Value* each) { return data_.contains(each); }) ||
          (node->is("Gather") && result == Content::kOther && !types_.known(input_of(*node, 1)).elements);
      for (const auto [index, output] : node->outputs() | std::views::enumerate) {
        if (output == nullptr) continue;
        contents_[output] = has_subgraphs(node) ? content_from_subgraphs(*node, index) : result;
        if (is_data && holds_floats(output)) data_.insert(output);
      }
    }
  }

  void trace_back(const Graph& graph) {
    for (const Node* node : graph.nodes() | std::views::reverse) {
      for (const Graph* body : node->subgraphs()) {
        for (const auto [outer, inner] :
             std::views::zip(node->outputs() | std::views::reverse, body->outputs | std::views::reverse)) {
          if (exact_.contains(outer)) exact_.insert(inner);
        }
        trace_back(*body);
      }
      trace_back(*node);
    }
  }

  // An angle, and a float that becomes an index or a size, need full precision however large they are. So does the
  // arithmetic before them, which is how positions that arrive as float inputs are found.
  void trace_back(const Node& node) {
    if (node.outputs().empty() || node.outputs()[0] == nullptr) return;
    const bool is_needed =
        std::ranges::any_of(node.outputs(), [&](const Value* each) { return exact_.contains(each); });
    const bool gives_index = is_any_of(node, {"Cast", "CastLike"}) && is_wide_integer(node.outputs()[0]);
    const bool reads_exactly =
        is_any_of(node, {"Sin", "Cos", "Tan", "Range"}) || gives_index || (is_needed && passes_on(node));
    if (reads_exactly) found_.insert(&node);
    if (node.is("Resize")) exact_.insert_range(node.inputs() | std::views::drop(1));
    if (!found_.contains(&node)) return;
    for (const Value* operand : operands_of(node)) {
      if (holds_floats(operand) && (reads_exactly || (!data_.contains(operand) && passes_on(node))))
        exact_.insert(operand);
    }
  }

  const Model& model_;
  const interp::Inference& types_;
  DType half_;
  std::unordered_map<const Value*, Content> contents_;
  std::unordered_set<const Value*> data_;   // the floats that depend on an input's floats, or on a lookup
  std::unordered_set<const Value*> exact_;  // those that must not be rounded
  std::set<const Node*> found_;
};

}  // namespace

std::set<const Node*> position_nodes(const Model& model, const interp::Inference& types, DType half) {
  return PositionFinder(model, types, half).run();
}

}  // namespace assay::conversion
