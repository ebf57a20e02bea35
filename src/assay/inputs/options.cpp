#include "assay/inputs/options.h"

#include <algorithm>
#include <cmath>

#include "assay/base/error.h"

namespace assay::inputs {
namespace {

using Sizes = std::map<std::string, int64_t>;

[[noreturn]] void bad_shape(std::string_view spelling) {
  throw Error(Cause::kBadInput, text("cannot read the shape \"{}\"", spelling),
              "write an axis as batch=4, or an input as x:1x3x224x224");
}

std::string unquoted(std::string_view name) {
  name = trim(name);
  const bool is_quoted = name.size() >= 2 && (name[0] == '\'' || name[0] == '"') && name.back() == name[0];
  return std::string(is_quoted ? name.substr(1, name.size() - 2) : name);
}

// A comma starts a new entry, unless a size follows it.
std::vector<std::string> entries_of(const std::string& spelling) {
  std::vector<std::string> entries;
  for (const std::string& part : split(spelling, ',')) {
    const bool continues = !entries.empty() && (trim(part) == "]" || parse_integer(part.substr(0, part.find(']'))));
    if (continues) {
      entries.back() += "," + part;
    } else if (!trim(part).empty()) {
      entries.emplace_back(trim(part));
    }
  }
  if (entries.empty()) bad_shape(spelling);
  return entries;
}

Dims parse_dims(std::string sizes, std::string_view spelling) {
  std::erase_if(sizes, [](char c) { return c == '[' || c == ']'; });
  std::ranges::replace_if(sizes, [](char c) { return c == 'x' || c == 'X'; }, ',');
  if (sizes.ends_with(',')) sizes.pop_back();
  Dims dims;
  for (const std::string& part : split(trim(sizes), ',')) {
    const auto size = parse_integer(part);
    if (!size || *size < 0) bad_shape(spelling);
    dims.push_back(*size);
  }
  return dims;
}

const Value& only_input(const Graph& graph, std::string_view spelling) {
  const std::vector<const Value*> required = graph.required_inputs();
  if (required.size() == 1) return *required[0];
  throw Error(Cause::kBadInput, text("the shape \"{}\" does not say which input it is for", spelling),
              text("write it as NAME:{}; the inputs are {}", spelling, list_inputs(graph)));
}

void set_axis(const Graph& graph, const std::string& name, int64_t size, Sizes& sizes) {
  std::vector<std::string> axes;
  for (const Value* input : graph.required_inputs()) {
    for (const Dim& dim : input->type.shape.value_or(Shape{})) {
      if (!dim.is_number()) axes.push_back(dim.to_text());
    }
  }
  // A placeholder such as "None" stands for all the axes that have no name.
  const std::string axis = Dim::named(name).to_text();
  if (!std::ranges::contains(axes, axis)) {
    throw Error(Cause::kBadInput, text("no input has a dynamic axis \"{}\"", name),
                suggest(name, axes, text("the inputs are {}", list_inputs(graph))));
  }
  sizes[axis] = size;
}

void set_shape(const Value& input, const Dims& dims, std::map<std::string, Type>& types, Sizes& sizes) {
  const Shape shape = shape_of(dims);
  const Shape declared = input.type.shape.value_or(shape);
  if (!may_be_equal(declared, shape)) {
    throw Error(Cause::kBadInput,
                text("the input \"{}\" is {}, so it cannot be {}", input.name, input.type.to_text(), to_text(dims)),
                "only dynamic axes can be set; export the model again for other sizes");
  }
  for (size_t i = 0; i < dims.size(); ++i) {
    if (!declared[i].is_number() && !declared[i].is_unknown()) sizes.emplace(declared[i].to_text(), dims[i]);
  }
  types[input.name] = Type::tensor(input.type.dtype, shape);
}

}  // namespace

std::map<std::string, Type> apply_shapes(const Graph& graph, const std::vector<std::string>& shapes) {
  std::map<std::string, Type> types;
  for (const Value* input : graph.required_inputs()) types[input->name] = input->type;

  Sizes sizes;
  for (const std::string& spelling : shapes) {
    // An input's very name is taken as it is, whatever commas, quotes or spaces it has.
    if (const size_t colon = spelling.rfind(':');
        colon != std::string::npos && types.contains(spelling.substr(0, colon)) &&
        spelling.find_first_not_of("0123456789x,[] ", colon + 1) == std::string::npos) {
      set_shape(input_named(graph, spelling.substr(0, colon)), parse_dims(spelling.substr(colon + 1), spelling), types,
                sizes);
      continue;
    }
    for (const std::string& entry : entries_of(spelling)) {
      // A name may hold colons itself, as TensorFlow's "input:0" does.
      const size_t end = entry.ends_with(']') ? entry.rfind('[') : entry.find_last_of(":=");
      const bool is_named = end != std::string::npos;
      std::string name = is_named ? entry.substr(0, end) : "";
      const Dims dims = parse_dims(is_named ? entry.substr(end + 1) : entry, entry);
      if (entry.ends_with(']') && (name.ends_with(':') || name.ends_with('='))) name.pop_back();
      name = unquoted(name);
      if (is_named && entry[end] == '=' && dims.size() == 1 && !types.contains(name)) {
        set_axis(graph, name, dims[0], sizes);
      } else {
        set_shape(name.empty() ? only_input(graph, entry) : input_named(graph, name), dims, types, sizes);
      }
    }
  }
  for (auto& [name, type] : types) {
    if (!type.shape) continue;
    for (Dim& dim : *type.shape) {
      if (const auto size = sizes.find(dim.to_text()); !dim.is_number() && size != sizes.end()) dim = size->second;
    }
  }
  return types;
}

std::map<std::string, Range> parse_ranges(const Graph& graph, const std::vector<std::string>& ranges) {
  std::map<std::string, Range> by_input;
  for (const std::string& spelling : ranges) {
    const size_t colon = spelling.rfind(':');
    std::string ends = spelling.substr(colon + 1);
    std::erase_if(ends, [](char c) { return c == '[' || c == ']'; });
    const std::vector<std::string> parts = split(ends, ',');
    const auto low = parts.size() == 2 ? parse_number(parts[0]) : std::nullopt;
    const auto high = parts.size() == 2 ? parse_number(parts[1]) : std::nullopt;
    if (!low || !high || !std::isfinite(*high - *low) || *low > *high) {
      throw Error(Cause::kBadInput, text("cannot read the range \"{}\"", spelling),
                  "write it as NAME:LOW,HIGH, such as image:0,255");
    }
    if (colon != std::string::npos) {
      by_input[input_named(graph, unquoted(spelling.substr(0, colon))).name] = {*low, *high};
    } else {
      for (const Value* input : graph.required_inputs()) by_input.emplace(input->name, Range{*low, *high});
    }
  }
  return by_input;
}

std::string list_inputs(const Graph& graph) {
  std::vector<std::string> inputs;
  for (const Value* input : graph.required_inputs())
    inputs.push_back(text("{} {}", input->name, input->type.to_text()));
  return inputs.empty() ? "none" : abridge(inputs, 12);
}

const Value& input_named(const Graph& graph, std::string_view name) {
  const auto found = std::ranges::find(graph.inputs, name, &Value::name);
  if (found == graph.inputs.end()) no_such_input(graph, name);
  return **found;
}

void no_such_input(const Graph& graph, std::string_view name) {
  std::vector<std::string> names;
  for (const Value* input : graph.inputs) names.push_back(input->name);
  throw Error(Cause::kBadInput, text("the model has no input \"{}\"", name),
              suggest(name, names, text("its inputs are {}", list_inputs(graph))));
}

}  // namespace assay::inputs
