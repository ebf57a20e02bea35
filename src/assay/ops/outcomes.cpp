#include "assay/ops/outcomes.h"

#include <cmath>

#include "assay/tensor/elements.h"

namespace assay::ops {

bool may_be_element(const Tensor& got, int64_t index, const Estimate& expected, int64_t at) {
  if (got.dtype() == DType::kString) return got.string_at(index) == expected.values.string_at(at);
  if (!is_float(got.dtype()) && !expected.variance) return integer_at(got, index) == integer_at(expected.values, at);
  const double a = number_at(got, index);
  const double b = number_at(expected.values, at);
  const double reach = expected.variance ? kBar * std::sqrt(number_at(expected.variance, at)) : 0;
  return a == b || std::abs(a - b) <= reach || (std::isnan(a) && std::isnan(b));
}

void set_one_of(EvalContext& c, std::vector<Estimate> readings) {
  const Estimate first = readings[0];
  c.set_open_output(first, [readings = std::move(readings)](const Tensor& got) {
    std::string objection = text("the engine gives {}", got.type_text());
    for (const Estimate& reading : readings) {
      if (reading.dims() != got.dims()) continue;
      int64_t i = 0;
      while (i < got.size() && may_be_element(got, i, reading, i)) ++i;
      if (i == got.size()) return std::string();
      objection = text("{}, the reference {}", describe_engine_element(got, i), element_text(reading.values, i, 9));
    }
    return objection + ", and no other reading of ONNX fits either";
  });
}

std::string describe_engine_element(const Tensor& got, int64_t index) {
  return text("at {} the engine has {}", to_text(position_of(index, got.dims())), element_text(got, index, 9));
}

}  // namespace assay::ops
