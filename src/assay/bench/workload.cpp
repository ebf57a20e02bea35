#include "assay/bench/workload.h"

#include <algorithm>
#include <ranges>

#include "assay/base/error.h"
#include "assay/inputs/samples.h"
#include "assay/inputs/sizes.h"
#include "assay/scenario/scenario.h"

namespace assay::bench {

bool has_dynamic_rows(const Value* input) {
  return input->type.shape && !input->type.shape->empty() && !input->type.shape->front().is_number();
}

std::string Workload::shapes() const {
  std::vector<std::string> parts;
  if (scenario)
    return text("a prefill of {} and {}, in a batch of {}", counted(std::ssize(prompt.tokens), "token"),
                counted(steps, "step"), batch);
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
  const inputs::Sample sample = scenario::first_sample(model, inputs);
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

std::shared_ptr<const Workload> generation_or_workload_of(const Path& path, const Model& model,
                                                          const inputs::Options& inputs, int64_t batch) {
  constexpr uint64_t kUsualSteps = 64;
  constexpr uint64_t kStepsVerified = 4;
  auto work = std::make_shared<Workload>(path, model, inputs);
  if (inputs.scenario.steps > 0) work->inputs.scenario.steps = std::min(inputs.scenario.steps, kStepsVerified);
  work->scenario = scenario::Scenario::of(model, work->inputs, work->notes);
  const scenario::Decoder* decoder = work->scenario ? work->scenario->decoder() : nullptr;
  if (decoder == nullptr || (decoder->states.empty() && inputs.scenario.steps == 0))
    return workload_of(path, model, inputs, batch);
  work->batch = batch > 0 ? batch : decoder->least_batch();
  if (const int64_t fixed = scenario::fixed_size(decoder->tokens, 0); fixed > 0 && fixed != work->batch)
    bad_input("{} has a fixed batch of {}", path.string(), fixed);
  const scenario::Transcript first = work->scenario->play(0, scenario::usual_run());
  work->prompt = first.prompt;
  work->feeds = first.first;
  // --shape may give the prompt's length.
  if (const Shape asked = decoder->types.at(decoder->tokens.name).shape.value_or(Shape(2, Dim::unknown()));
      asked[1].is_number() && decoder->can_prefill() && !decoder->prefill_model) {
    work->prompt.tokens.resize(std::max<int64_t>(asked[1].value(), 1));
    for (const auto [i, token] : std::views::enumerate(work->prompt.tokens))
      token = first.prompt.tokens[i % first.prompt.tokens.size()];
  }
  const int64_t room = decoder->longest() - std::ssize(work->prompt.tokens);
  work->steps = inputs.scenario.steps > 0 ? static_cast<int64_t>(std::min<uint64_t>(inputs.scenario.steps, INT32_MAX))
                                          : std::min<int64_t>(kUsualSteps, room);
  if (work->steps > room || room < 1)
    bad_input("the model takes at most {}, and the prompt has {}", counted(decoder->longest(), "token"),
              work->prompt.tokens.size());
  return work;
}

}  // namespace assay::bench
