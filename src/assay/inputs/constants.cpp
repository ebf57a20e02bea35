#include "assay/inputs/constants.h"

#include <algorithm>

#include "assay/base/error.h"
#include "assay/inputs/bind.h"
#include "assay/inputs/options.h"
#include "assay/io/tensor_file.h"
#include "assay/io/value_file.h"
#include "assay/tensor/elements.h"

namespace assay::inputs {
namespace {

Tensor listed_values(const Value& input, const std::string& words) {
  const DType dtype = input.type.dtype;
  if (!is_numeric(dtype))
    bad_input("the input \"{}\" is {}, so give its value as a file", input.name, input.type.to_text());
  std::vector<double> numbers;
  Dims integers;
  for (const std::string& given : split(words, ',')) {
    std::string word = lowercase(trim(given));
    if (dtype == DType::kBool && (word == "true" || word == "false")) word = word == "true" ? "1" : "0";
    const std::optional<double> number = parse_number(word);
    const std::optional<int64_t> integer = parse_integer(word);
    if (!number || (!is_float(dtype) && (!integer || *number < lowest_of(dtype) || *number > highest_of(dtype))))
      bad_input(R"(the input "{}" holds {}, which "{}" is not)", input.name, dtype, given);
    numbers.push_back(*number);
    integers.push_back(integer.value_or(0));
  }
  const int64_t count = std::ssize(numbers);
  const Shape declared = input.type.shape.value_or(count > 1 ? Shape{Dim::unknown()} : Shape{});
  const Dims dims = dims_of(declared).value_or(declared.size() == 1 ? Dims{count} : Dims{});
  if (dims.size() != declared.size() || count_of(dims) != count) {
    throw Error(
        Cause::kBadInput,
        text("the input \"{}\" is {}, and is given {}", input.name, input.type.to_text(), counted(count, "value")),
        "list all its values, or name an .npy file");
  }
  return is_float(dtype) ? tensor_of(dtype, dims, numbers) : tensor_of(dtype, dims, integers);
}

}  // namespace

TensorMap parse_constants(const Graph& graph, const std::vector<std::string>& settings) {
  TensorMap constants;
  for (const std::string& setting : settings) {
    const size_t equals = setting.find('=');
    if (equals == std::string::npos || trim(setting.substr(equals + 1)).empty())
      bad_input("--constant takes INPUT=VALUE, and not \"{}\"", setting);
    const Value& input = input_named(graph, trim(std::string_view(setting).substr(0, equals)));
    const std::string words = setting.substr(equals + 1);
    std::vector<Finding> notes;
    const Tensor value = io::is_tensor_file(words)
                             ? adapt(input.name, io::load_value(words, input.type).tensor, input.type, notes)
                             : listed_values(input, words);
    if (!value.is_array()) bad_input("only a tensor can become a constant, and \"{}\" is none", input.name);
    if (!constants.emplace(input.name, value).second) bad_input("--constant names \"{}\" twice", input.name);
  }
  return constants;
}

}  // namespace assay::inputs
