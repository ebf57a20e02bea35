#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "assay/ir/graph.h"

namespace assay::inputs {

// How an image is prepared, as the user spelt it.
struct ImageOptions {
  std::string resize;  // the shorter side, "256x256", "stretch", "letterbox" or "letterbox-corner"
  std::string crop;    // "224", or "480x640"
  std::string mean, deviation;
  std::string pad;  // the colour around a letterbox
  bool is_bgr = false;
  Path preprocessor;  // a preprocessor_config.json, or "none"

  // Only stored settings give these. With `keeps_proportions`, an input of open size takes the picture's proportions.
  bool is_bicubic = false, keeps_proportions = false;
  int64_t longest = 0;  // the limit of its longer side then

  [[nodiscard]] bool is_given() const { return !(resize + crop + mean + deviation + pad).empty() || is_bgr; }
};

// How a model that keeps a state is run, as the user spelt it.
struct ScenarioOptions {
  std::string prompt;
  uint64_t steps = 0;                // 0 for the command's usual number
  std::vector<std::string> carries;  // OUTPUT=INPUT, or "none"
  Path tokenizer, encoder;           // by default those beside the model

  [[nodiscard]] bool is_off() const { return carries == std::vector<std::string>{"none"}; }
  [[nodiscard]] bool asks_for_steps() const { return steps > 0 || (!carries.empty() && !is_off()); }
};

// Where a command's inputs come from, as the user spelt it.
struct Options {
  Path path;  // if empty, they are generated
  std::vector<std::string> shapes;
  std::vector<std::string> ranges;
  uint64_t seed = 0;
  uint64_t samples = 1;  // how many are generated for each set of shapes, from one seed after another

  // Each that is given is a further set of shapes, on top of `shapes`.
  std::vector<std::string> min_shapes, opt_shapes, max_shapes;

  ImageOptions image;
  ScenarioOptions scenario;
  std::vector<std::string> dropped;  // inputs that have become constants: what a file holds for them is not used
  std::optional<TensorMap> given;    // by another command, in place of all the above
};

// Both ends are included.
struct Range {
  double low = 0, high = 0;
};

// The sizes that one input will have.
struct ShapeRange {
  std::string name;
  Dims min, opt, max;
};

// The type of each required input, by name, with the sizes that --shape gives: `batch=4`, `x:1x3x8`, `x:[1,3,8]`,
// `x[1,3,8]` or `x:1,3,8`, alone or joined by commas. An axis that one input fixes is fixed wherever it has that name.
std::map<std::string, Type> apply_shapes(const Graph& graph, const std::vector<std::string>& shapes);

// The ranges that --range gives, by input: `x:0,255`, or `0,1` for every input that is not named.
std::map<std::string, Range> parse_ranges(const Graph& graph, const std::vector<std::string>& ranges);

// "image float32[1,3,8,8], mask int64[batch,8]"
std::string list_inputs(const Graph& graph);

// The graph's input of that name. Throws if there is none.
const Value& input_named(const Graph& graph, std::string_view name);
[[noreturn]] void no_such_input(const Graph& graph, std::string_view name);

}  // namespace assay::inputs
