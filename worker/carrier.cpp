#include "worker/carrier.h"

#include <algorithm>

#include "worker/timer.h"

namespace assay::worker {

Carrier::Kept Carrier::copy_of(wire::TensorView tensor) {
  const auto bytes = std::make_shared<std::string>(tensor.data);
  tensor.data = *bytes;
  return {std::move(tensor), bytes};
}

void Carrier::run(LoadedModel& model, const wire::Message& request, wire::Message& reply) {
  const std::vector<std::string_view> outputs = request.all("carry");
  const std::vector<std::string_view> inputs = request.all("into");
  wire::Message whole("run");
  for (const wire::TensorView& tensor : request.tensors()) {
    if (std::find(inputs.begin(), inputs.end(), tensor.name) != inputs.end()) {
      kept_[tensor.name] = copy_of(tensor);
    } else {
      whole.add_tensor(tensor);
    }
  }
  for (const auto& [name, kept] : kept_) whole.add_tensor(kept.tensor);
  for (const auto& [key, value] : request.fields()) {
    if (key == "output" || key == "carry" || key == "into" || key == "in-place") whole.add_view(key, value);
  }

  const auto results = std::make_shared<wire::Message>();
  const int64_t start = nanoseconds_now();
  model.run(whole, *results);
  reply.add("span", std::to_string(nanoseconds_now() - start));
  reply.keep(results);
  for (wire::TensorView& tensor : results->tensors()) {
    const size_t place = std::find(outputs.begin(), outputs.end(), tensor.name) - outputs.begin();
    if (place == outputs.size()) {
      reply.add_tensor(tensor);
      continue;
    }
    tensor.name = inputs.at(place);
    Kept& kept = kept_[tensor.name];
    // A merged decoder gives an empty tensor for a state that has not changed.
    if (tensor.data.empty() || tensor.data.data() == kept.tensor.data.data()) continue;
    kept = model.reuses_results() ? copy_of(tensor) : Kept{tensor, results};
  }
}

}  // namespace assay::worker
