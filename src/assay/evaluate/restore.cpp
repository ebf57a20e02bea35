#include "assay/evaluate/restore.h"

#include <algorithm>
#include <ranges>

#include "assay/base/progress.h"
#include "assay/engines/catalogue.h"
#include "assay/engines/descriptor.h"
#include "assay/evaluate/damage.h"
#include "assay/evaluate/measure.h"
#include "assay/io/model_file.h"
#include "assay/io/outputs.h"
#include "assay/ir/group.h"
#include "assay/ir/labels.h"
#include "assay/metrics/search.h"
#include "assay/tensor/elements.h"

namespace assay::evaluate {
namespace {

using metrics::Accuracy, metrics::Judge;
using quantize::Counterpart;

// Measuring the copy, ranking its layers, and searching.
constexpr int kRestoringSteps = 3;
constexpr size_t kMostTriedForOrder = 200;

// A Shape before the result's quantiser would keep the copy's own layer alive.
void read_sizes_from(Value& result) {
  for (const Value* before = &result;
       before->producer() != nullptr && (is_quantize(*before->producer()) || is_dequantize(*before->producer()));) {
    before = before->producer()->inputs()[0];
    for (const Use& use : std::vector(before->uses())) {
      if (use.node->is("Shape")) Graph::set_input(*use.node, 0, &result);
    }
  }
}

// The copy with these layers as the model has them. Between two of them a tensor keeps the model's type.
Model with_restored(const Alignment& aligned, std::vector<size_t> layers) {
  std::ranges::sort(layers);
  quantize::Editor editor(aligned.copy);
  std::map<const Value*, Value*> exact;
  for (const size_t index : layers) {
    const Layer& layer = aligned.layers[index];
    Copier copier;
    copier.prefix = editor.fresh(text("restored_{}", index))->name + "/";
    for (const auto& [ours, theirs, our_type, their_type] : layer.inputs) {
      Value*& value = exact[ours];
      if (value == nullptr && our_type == their_type) value = editor.value(theirs);
      if (value == nullptr)
        value = editor.add("Cast", {editor.value(theirs)}, editor.fresh(theirs->name + "_wide"),
                           {quantize::cast_attribute(our_type)});
      copier.map(*ours, value);
    }
    std::vector<Counterpart> results = layer.copied.outputs;
    results.append_range(layer.twins);
    std::vector<Counterpart> passed_on;
    for (const Counterpart& result : results) {
      Value* value = editor.value(result.theirs);
      read_sizes_from(*value);
      Node& old = *value->mutable_producer();
      Graph::set_output(old, std::ranges::find(old.outputs(), value) - old.outputs().begin(),
                        editor.fresh(value->name + "_unused"));
      if (result.our_type == result.their_type && !copier.has(result.ours)) {
        copier.map(*result.ours, value);
      } else {
        passed_on.push_back(result);
      }
    }
    quantize::splice(editor.graph(), layer.nodes, copier);
    for (const Counterpart& result : results) exact[result.ours] = copier.copy_of(result.ours);
    for (const auto& [ours, theirs, our_type, their_type] : passed_on) {
      const bool casts = our_type != their_type;
      editor.add(casts ? "Cast" : "Identity", {exact.at(ours)}, editor.value(theirs),
                 casts ? std::vector{quantize::cast_attribute(their_type)} : std::vector<Attribute>());
    }
  }
  Model made = editor.finish();
  // Two layers may share a node that computes on sizes.
  std::map<std::string, int> names;
  for (Node* node : made.graph->nodes()) {
    if (const int earlier = names[node->name]++; earlier > 0 && !node->name.empty())
      node->name += text("/restored_{}", earlier);
  }
  assign_labels(made);
  return made;
}

// A copy, with the model's inputs and outputs.
class CopySession : public engines::Session {
 public:
  CopySession(engines::Engine& engine, const Model& copy, const Model& model)
      : runner_{.model = copy, .output_places = output_places(copy, model)}, model_(model) {
    runner_.session = engine.load(runner_.model);
  }

  std::vector<Tensor> run(const TensorMap& feeds) override {
    std::vector<Tensor> outputs = runner_.run(model_, feeds);
    for (const auto [output, value] : std::views::zip(outputs, model_.graph->outputs)) {
      if (output.is_array() && is_float(output.dtype()) && is_float(value->type.dtype))
        output = convert(output, value->type.dtype);
    }
    return outputs;
  }

 private:
  Runner runner_;
  const Model& model_;
};

class Restorer {
 public:
  Restorer(const repair::Options& options, const Path& like) : options_(options), report_{.model = options.model} {
    if (options.engines.size() > 1 || !options.targets.empty()) bad_input("--like takes one --engine, and no --target");
    copy_ = io::load_in_order(options.model, &findings());
    model_ = io::load_in_order(like, &findings());
    if (has_quantizers(*model_.graph) && !has_quantizers(*copy_.graph))
      bad_input("{} is quantised and {} is not; the copy comes first, and --like names the original", like.string(),
                options.model.string());
    output_ = io::claim_onnx(options.output, repair::usual_output(options.model), io::has_external_data(copy_));
    spec_ = options.engines.empty() ? usual_spec_for(copy_) : options.engines[0];
    engines::require_fit_for(engines::Purpose::kQuantize, engines::Spec::parse(spec_));
    engine_ = engines::open(engines::Spec::parse(spec_), options.limits);
    exact_engine_ = engines::open({engines::default_engine().name}, options.limits);
  }

  repair::Report run(const metrics::QualityOptions& quality) {
    const Stopwatch stopwatch;
    Steps steps(kRestoringSteps);
    const metrics::Budget budget(model_, *exact_engine_, quality, findings());
    metrics::Split split = metrics::split_for_search({.holdout = budget.examples}, false);
    Judge steering(*exact_engine_, model_, split.steering, budget.criteria);
    if (!budget.criteria.scorer && steering.unjudged().size() == budget.criteria.heads.size() && !budget.criteria.task)
      bad_input("{} gives no finite numbers, so nothing can be measured", model_.file.string());
    Judge held_out(*exact_engine_, model_, split.holdout.all.empty() ? split.steering : split.holdout, budget.criteria);
    repair::Restoration& result = report_.restoration.emplace(accuracy_of(copy_, held_out));
    result.after = result.before;
    result.is_held_out = !split.holdout.all.empty();
    Model made = copy_;
    if (!result.before.passes(1) || !accuracy_of(copy_, steering, true).passes(1)) {
      steps.next();
      const std::vector<Damage> ranked = rank(steering);
      steps.next();
      made = search(ranked, steering);
      result.after = accuracy_of(made, held_out);
    }
    conclude(made, result);
    report_.seconds = stopwatch.seconds();
    return std::move(report_);
  }

 private:
  std::vector<Finding>& findings() { return report_.result.findings; }

  Accuracy accuracy_of(const Model& copy, Judge& judge, bool may_stop = false) {
    CopySession session(*engine_, copy, model_);
    return judge.accuracy_of(session, may_stop);
  }

  std::vector<Damage> rank(Judge& judge) {
    const metrics::Examples& examples = judge.examples();
    const auto distance = [&](size_t example, const std::vector<Tensor>& outputs) {
      return judge.squared_distortion_at(example, outputs);
    };
    std::vector<double> moved;
    CopySession session(*engine_, copy_, model_);
    for (const metrics::Example& example : examples.all | std::views::take(kMostTriedForOrder))
      moved.push_back(distance(moved.size(), session.run(example.feeds())));
    const auto engine = engine_for_layers(copy_, options_.limits);
    aligned_ = align(model_, copy_, *engine, examples.all[least_moved(moved)].feeds());
    return rank_damage(aligned_, *engine, examples, moved, distance).layers;
  }

  Model search(const std::vector<Damage>& ranked, Judge& judge) {
    // A layer may do no harm alone on the samples that ranked it, and yet on others.
    std::vector<size_t> order(std::from_range, ranked | std::views::transform(&Damage::layer));
    for (size_t layer = 0; layer < aligned_.layers.size(); ++layer) {
      if (!std::ranges::contains(order, layer)) order.push_back(layer);
    }
    const metrics::Selection found = metrics::fewest_that_suffice(order, [&](const std::vector<size_t>& layers) {
      return accuracy_of(with_restored(aligned_, layers), judge, true);
    });
    for (const size_t layer : found.items) {
      const auto damage = std::ranges::find(ranked, layer, &Damage::layer);
      const std::optional<Diagnosis> why = damage != ranked.end() ? damage->diagnosis : std::nullopt;
      report_.repairs.push_back({.rules = {"restore"},
                                 .engine = spec_,
                                 .nodes = aligned_.layers[layer].labels(),
                                 .places = 1,
                                 .text = "the layer is computed as in the original model",
                                 .reason = why ? why->text : "the budget is missed without it"});
    }
    has_restored_all_ = !found.items.empty() && found.items.size() == aligned_.layers.size();
    return found.items.empty() ? copy_ : with_restored(aligned_, found.items);
  }

  void conclude(const Model& made, const repair::Restoration& result) {
    const metrics::Figure& worst = result.after.worst();
    const auto add = [&](Rule rule, Severity severity, const std::string& message, const std::string& help) {
      findings().push_back({.rule = rule, .severity = severity, .message = message, .help = help});
    };
    if (!result.after.passes()) {
      report_.verdict = Verdict::kWrong;
      report_.repairs.clear();
      return add(Rule::kOverBudget, Severity::kError,
                 text("the best choice of layers still has {}, over the budget of {}", drop_sentence(worst),
                      drop_text(worst.budget, worst.metric)),
                 "give more samples, or raise --max-drop; `assay verify` says whether the engine is at fault");
    }
    rewrite::deliver(copy_, made, nullptr, {output_}, report_.result);
    if (!result.is_held_out)
      add(Rule::kNotHeldOut, Severity::kWarning, "the drop is that on the one sample that chose the layers",
          "give more samples");
    if (result.is_held_out && worst.high() > worst.budget)
      add(Rule::kUncertainDrop, Severity::kWarning,
          text("{} cannot show that the true drop is within {}", counted(result.after.samples, "held-out sample"),
               drop_text(worst.budget, worst.metric)),
          "measure on more, or lower --max-drop");
    const auto is_full_size = [&](int64_t bytes) { return bytes * 10 > rewrite::Census::of(model_).weight_bytes * 9; };
    const bool has_no_gain = has_restored_all_ || (is_full_size(report_.result.after.weight_bytes) &&
                                                   !is_full_size(report_.result.before.weight_bytes));
    if (has_no_gain)
      add(Rule::kNoGain, Severity::kWarning,
          "so many layers had to be restored that the result is about the original model",
          "raise --max-drop, or make another copy with `assay quantize`");
    report_.verdict = has_no_gain ? Verdict::kIncomplete : Verdict::kOk;
    if (has_errors(findings())) report_.verdict = Verdict::kWrong;
  }

  const repair::Options& options_;
  repair::Report report_;
  Model copy_, model_;
  Path output_;
  std::string spec_;
  std::unique_ptr<engines::Engine> engine_, exact_engine_;  // for the copy, and for the model
  Alignment aligned_;
  bool has_restored_all_ = false;
};

}  // namespace

repair::Report restore(const repair::Options& options, const Path& like, metrics::QualityOptions quality) {
  if (quality.data.inputs.path.empty() && !metrics::is_language_model(io::load_model(like)))
    throw Error(Cause::kBadInput, "--like measures the copy on real samples", "give them with --data");
  if (!options.inputs.path.empty()) bad_input("--like takes its samples from --data, and not from --inputs");
  const Path path = quality.data.inputs.path;
  quality.data.inputs = options.inputs;
  quality.data.inputs.path = path;
  return Restorer(options, like).run(quality);
}

}  // namespace assay::evaluate
