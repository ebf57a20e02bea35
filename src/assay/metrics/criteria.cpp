#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "assay/metrics/judge.h"

// Chooses the metric, and gives each head its budget.
namespace assay::metrics {
namespace {

// How many samples are used to classify the outputs, and to check that the labels fit.
constexpr size_t kSamplesForHeads = 16, kSamplesForLabels = 200;

// An output with labels is judged by top-1, so the budget for its distance from the float model is this much looser.
constexpr double kLabelledBudgetFactor = 4;

bool holds_floats(const Tensor& tensor) { return tensor.is_array() && is_float(tensor.dtype()) && tensor.size() > 0; }

// Why the labels cannot belong to this output, or empty if they can.
std::string obstacle_to_labels(const Examples& examples, const Tensor& output) {
  const int64_t classes = classes_in(output);
  if (!holds_floats(output) || classes < 2 || (output.size() != classes && output.size() != classes * output.dims()[0]))
    return text("the output is {}, which is not a score for each class", output.type_text());
  if (examples.named_classes > 0 && examples.named_classes != classes)
    return text("the labels name {} classes, and the model has {}", examples.named_classes, classes);
  return {};
}

// Of the `fitting` outputs, the one whose top class is most often the label.
size_t labelled_among(const std::vector<size_t>& fitting, Judge& judge) {
  const auto examples = judge.examples().all | std::views::take(kSamplesForLabels);
  std::vector<double> right(fitting.size());
  double rows = 0;
  int64_t highest = 0;
  for (const auto& [index, example] : std::views::enumerate(examples)) {
    const std::vector<Tensor> truth = judge.float_outputs_at(index);
    for (const auto [row, label] : std::views::enumerate(example.labels)) {
      for (const auto [output, count] : std::views::zip(fitting, right))
        count += top_class(truth[output], row, example.rows) == label ? 1 : 0;
      highest = std::max(highest, label);
      ++rows;
    }
  }
  const size_t best = std::ranges::max_element(right) - right.begin();
  const int64_t classes = classes_in(judge.float_outputs_at(0)[fitting[best]]);
  // A model that guesses loses nothing by being quantised. A label beyond the classes is named when it is scored.
  if (const double chance = 1 / static_cast<double>(classes);
      rows >= 20 && highest < classes && right[best] / rows < chance + (0.1 * (1 - chance))) {
    throw Error(Cause::kBadInput,
                text("the float model gets only {:.1f}% of the labels right", 100 * right[best] / rows),
                "check the classes' order, and --mean, --std, --range and --bgr; or use --metric cosine");
  }
  return fitting[best];
}

// The output that the labels are for, if top-1 can be measured.
std::optional<size_t> find_labelled(Judge& judge, bool is_asked, std::vector<Finding>& findings) {
  const Examples& examples = judge.examples();
  const std::vector<Tensor> outputs = judge.float_outputs_at(0);
  const auto is_labelled = [](const Example& example) { return !example.labels.empty(); };
  std::vector<size_t> fitting;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (obstacle_to_labels(examples, outputs[i]).empty()) fitting.push_back(i);
  }
  const auto bare = std::ranges::find_if_not(examples.all, is_labelled);
  if (bare == examples.all.end() && !fitting.empty()) return labelled_among(fitting, judge);
  const auto floats = std::ranges::find_if(outputs, holds_floats);
  const std::string obstacle = bare != examples.all.end()
                                   ? text("{} has no label", bare->name)
                                   : obstacle_to_labels(examples, floats != outputs.end() ? *floats : outputs[0]);
  const std::string help = "name the folders by the classes' numbers, or give those with --labels";
  if (is_asked) throw Error(Cause::kBadInput, "top-1 cannot be measured: " + obstacle, help);
  if (std::ranges::any_of(examples.all, is_labelled))
    findings.push_back({.rule = Rule::kLabelsUnused,
                        .severity = Severity::kWarning,
                        .message = "top-1 is not measured: " + obstacle,
                        .help = help});
  return std::nullopt;
}

// Where no output holds probabilities, the first floats are taken as logits.
void take_as_logits(std::vector<Head>& heads, const std::vector<Tensor>& outputs) {
  const auto floats = std::ranges::find_if(outputs, holds_floats);
  if (floats == outputs.end() || std::ranges::contains(heads, Metric::kDivergence, &Head::measure)) return;
  if (classes_in(*floats) < 2)
    bad_input("the output is {}, which holds no distribution; use --metric cosine", floats->type_text());
  const auto output = static_cast<size_t>(floats - outputs.begin());
  const std::string name = std::ranges::find(heads, output, &Head::output)->name;
  const bool is_whole = std::erase_if(heads, [&](const Head& head) { return head.output == output; }) == 1;
  heads.insert(heads.begin(), {is_whole ? name : name.substr(0, name.rfind('[')), output, Metric::kDivergence});
}

}  // namespace

std::optional<Metric> metric_for(const Task& task, bool is_asked) {
  if (task.kind == TaskKind::kDetection) return Metric::kMap;
  if (task.kind == TaskKind::kLanguage) return Metric::kDivergence;
  if (!is_asked && !task.has_labels) return std::nullopt;
  const std::map<TaskKind, Metric> metrics{{TaskKind::kSegmentation, Metric::kIou},
                                           {TaskKind::kText, Metric::kErrorRate},
                                           {TaskKind::kRegression, Metric::kR2},
                                           {TaskKind::kAudio, Metric::kSpectral}};
  return metrics.contains(task.kind) ? std::optional(metrics.at(task.kind)) : std::nullopt;
}

Criteria choose_criteria(Judge& judge, std::optional<Metric> asked, const std::shared_ptr<const Task>& task,
                         const std::string& max_drop, std::vector<Finding>& findings) {
  if (judge.model().graph->outputs.empty()) bad_input("the model has no outputs by which to measure it");
  Criteria criteria;
  if (asked == Metric::kPython) criteria.scorer = python_scorer();
  if (task && task->kind == TaskKind::kLanguage && asked.value_or(Metric::kDivergence) == Metric::kDivergence)
    return {.metric = Metric::kDivergence, .budget = budget_for(Metric::kDivergence, max_drop), .task = task};
  std::vector<std::vector<Tensor>> truths;
  for (size_t i = 0; i < std::min(kSamplesForHeads, judge.examples().all.size()); ++i)
    truths.push_back(judge.float_outputs_at(i));
  std::vector<Head>& heads = criteria.heads = find_heads(judge.model(), truths, asked != Metric::kCosine);
  if (asked == Metric::kDivergence) take_as_logits(heads, truths[0]);

  if (task && !asked) {
    criteria.task = task;
    asked = metric_for(*task, true);
    std::erase_if(heads, [&](const Head& head) { return std::ranges::contains(task->outputs, head.output); });
  }
  std::optional<size_t> labelled;
  if (!asked || asked == Metric::kTop1) labelled = find_labelled(judge, asked.has_value(), findings);
  const auto first = std::ranges::find_if(heads, [](const Head& head) { return head.measure != Metric::kAgreement; });
  const Metric without_labels = first != heads.end() ? first->measure : Metric::kAgreement;
  criteria.metric = asked.value_or(labelled ? Metric::kTop1 : without_labels);
  criteria.labelled = labelled.value_or(0);
  if (!criteria.has_scores() && !criteria.task && !std::ranges::contains(heads, criteria.metric, &Head::measure))
    throw Error(Cause::kBadInput,
                text("no output of the model is measured by the {}", kMetrics.at(std::to_underlying(criteria.metric))),
                "leave --metric out, so that each output gets the measure that suits it");

  // --max-drop is in the chosen metric, and scales the usual budgets of the others alike.
  criteria.budget = budget_for(criteria.metric, max_drop);
  const double scale = criteria.budget / usual_budget(criteria.metric);
  for (Head& head : heads) {
    const double times = head.output == labelled ? kLabelledBudgetFactor * std::max(scale, 1.0) : scale;
    head.budget = head.measure == criteria.metric ? criteria.budget : times * usual_budget(head.measure);
  }
  return criteria;
}

double budget_for(Metric metric, const std::string& max_drop) {
  if (max_drop.empty()) return usual_budget(metric);
  const bool is_percent = max_drop.ends_with('%');
  const double number = parse_number(trim(max_drop.substr(0, max_drop.size() - (is_percent ? 1 : 0)))).value_or(-1);
  if (!(number >= 0) || !std::isfinite(number) ||
      (!is_percent && number > 0 && metric != Metric::kDivergence && metric != Metric::kSpectral))
    bad_input("--max-drop takes a percentage with its sign, such as 1%, and not \"{}\"", max_drop);
  return is_percent ? number / 100 : number;
}

std::string drop_text(double drop, Metric metric) {
  if (metric == Metric::kSpectral) return text("{:.2g} dB", drop);
  return metric == Metric::kDivergence
             ? text("{:.2g}", drop)
             : text("{:.3g}%", (std::round(drop * 1e6) / 1e4) + 0.0);  // The sum has no sign of zero.
}

std::string drop_sentence(const Figure& figure) {
  const std::string drop = "a drop of " + drop_text(figure.drop, figure.metric);
  return figure.head.empty()
             ? drop
             : text("{} in {}, by the {}", drop, figure.head, kMetrics.at(std::to_underlying(figure.metric)));
}

}  // namespace assay::metrics
