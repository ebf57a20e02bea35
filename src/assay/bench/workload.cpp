#include "assay/bench/workload.h"

#include <algorithm>

#include "assay/base/error.h"
#include "assay/inputs/samples.h"
#include "assay/inputs/sizes.h"

namespace assay::bench {

bool has_dynamic_rows(const Value* input) {
  return input->type.shape && !input->type.shape->empty() && !input->type.shape->front().is_number();
}

std::string Workload::shapes() const {
  std::vector<std::string> parts;
  for (const Value* input : model.graph->required_inputs())
    parts.push_back(text("{} {}", input->name, feeds.at(input->name).type_text()));
  return join(parts, ", ");
}

bool has_batch_axis(const Model& model) {
  return std::ranges::any_of(model.graph->required_inputs(), has_dynamic_rows);
}

std::shared_ptr<const Workload> workload_of(const Path& path, const Model& model, inputs::Options inputs,
                                            int64_t batch) {
  if (batch > 0 && has_batch_axis(model)) {
    if (!inputs.path.empty()) bad_input("--batch is for generated inputs; a file's tensors have their own size");
    const auto sizes = inputs::choose_sizes(model, inputs::apply_shapes(*model.graph, inputs.shapes));
    inputs.shapes.clear();
    for (const Value* input : model.graph->required_inputs()) {
      Shape shape = sizes.at(input->name).shape.value_or(Shape{});
      if (has_dynamic_rows(input)) shape[0] = batch;
      if (!shape.empty()) inputs.shapes.push_back(text("{}:{}", input->name, to_text(shape)));
    }
  }
  auto work = std::make_shared<Workload>(path, model, inputs);
  const inputs::Sample sample = inputs::first_sample(model, inputs);
  work->feeds = sample.load(work->notes);
  for (const Value* input : model.graph->required_inputs()) {
    const Tensor& tensor = work->feeds.at(input->name);
    if (tensor.rank() < 2 && (batch == 0 || !has_dynamic_rows(input))) continue;
    work->batch = std::max<int64_t>(1, tensor.dims()[0]);
    break;
  }
  if (batch > 0 && work->batch != batch) {
    throw Error(Cause::kBadInput, text("{} has a fixed batch of {}", path.string(), work->batch),
                "export it with a dynamic first axis; assay.export makes one by default");
  }
  return work;
}

}  // namespace assay::bench
