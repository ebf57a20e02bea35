#include "assay/repair/repair.h"

#include <algorithm>
#include <ranges>

#include "assay/base/progress.h"
#include "assay/convert/opset.h"
#include "assay/engines/descriptor.h"
#include "assay/io/model_file.h"
#include "assay/io/outputs.h"
#include "assay/io/schemas.h"
#include "assay/ir/cut_out.h"
#include "assay/ir/functions.h"
#include "assay/repair/overflow.h"
#include "assay/repair/places.h"
#include "assay/repair/search.h"
#include "assay/repair/targets.h"
#include "assay/scenario/scenario.h"
#include "assay/verify/localize/tracing.h"

namespace assay::repair {
namespace {

// A repair may uncover a further fault, as behind a crash, so the model is verified and repaired up to so many times.
constexpr uint64_t kMostRounds = 12;
constexpr double kSecondsToTimeModel = 0.2;

// A target that is installed and can only build is among them, since its builder knows more than its table.
std::vector<std::string> engines_of(const Options& options, const std::vector<lint::Target>& targets) {
  if (options.engines.empty() && targets.empty()) return {engines::default_engine().name};
  for (const std::string& spec_string : options.engines) {
    const engines::Spec spec = engines::Spec::parse(spec_string);
    engines::require_fit_for(engines::Purpose::kRepair, spec);
    if (spec.options.contains("model"))
      bad_input("repair gives the engine its own models, so it has no option \"model\"");
  }
  std::vector<std::string> all = options.engines;
  for (const lint::Target& target : targets) {
    if (target.only_builds() && !std::ranges::contains(all, target.engine_spec())) all.push_back(target.engine_spec());
  }
  return all;
}

std::vector<lint::Target> targets_of(const Options& options) {
  return {std::from_range, options.targets | std::views::transform(lint::Target::find)};
}

std::vector<inputs::Sample> samples_of(const Model& model, const inputs::Options& options) {
  std::vector<inputs::Sample> samples = scenario::find_samples(model, options);
  samples.append_range(verify::further_samples(model, options));
  return samples;
}

std::string text_of(const Step& step) {
  if (step.opset > 0) return text("the model is now in opset {}", step.opset);
  return text("{} is now {}", step.op_name, step.edit.rule->text);
}

Finding as_not_repaired(Finding finding, const std::vector<std::string>& tried) {
  finding.details.insert(finding.details.begin(), text("{}: {}", finding.rule, finding.message));
  finding.message = finding.nodes.empty() ? "no repair was found for the model"
                                          : text("no repair was found for {}", abridge(finding.nodes));
  if (!tried.empty()) finding.details.push_back("tried: " + join(tried, ", "));
  if (is_overflow_of(DType::kFloat32, finding)) {
    finding.help =
        "the engine narrows every float32 tensor; give it a model from `assay convert --to fp16`, and let it keep that "
        "model's types";
  } else if (finding.rule == Rule::kOverflow) {
    finding.help = "the value reaches an output or a subgraph's border, which keeps its type; export that in float32";
  } else if (finding.workaround.empty() &&
             (finding.rule == Rule::kModelRefused || finding.help.empty() || !tried.empty())) {
    finding.help = "no setting of the engine was found to avoid it; `assay verify` writes a reproducer for its makers";
  }
  finding.rule = Rule::kNotRepaired;
  finding.severity = Severity::kError;
  return finding;
}

bool have_common_node(const std::vector<std::string>& some, const std::vector<std::string>& others) {
  return std::ranges::find_first_of(some, others) != some.end();
}

// The outputs that are computed from nodes whose results vary. If one of them varies, that is the same fault.
std::set<std::string> outputs_of_traced_races(const Model& model, const std::vector<Fault>& faults) {
  std::set<std::string> racing;
  for (const Fault& fault : faults) {
    if (fault.is_unsteady) racing.insert_range(fault.finding.nodes);
  }
  std::set<std::string> outputs;
  if (racing.empty()) return outputs;
  const auto races = [&](const Node* node) { return racing.contains(node->label); };
  for (const Value* output : model.graph->outputs) {
    if (std::ranges::any_of(nodes_behind(std::array{output}, [](const Value&) { return false; }), races))
      outputs.insert(output->name);
  }
  return outputs;
}

// A fault that was seen, and for which no repair was made at that time.
struct Unmended {
  std::string engine;
  Finding finding;
  size_t repairs_before = 0;
  bool needs_own_repair = false;  // If not, it may follow from any fault that was repaired later.
};

class Repairer {
 public:
  Repairer(const Options& options, const Model& model, Report& report)
      : options_(options),
        report_(report),
        targets_(targets_of(options)),
        engines_(engines_of(options, targets_)),
        original_(model),
        flat_(inline_functions(model)),
        model_(model),
        samples_(samples_of(flat_, options.inputs)),
        feeds_(samples_[0].load(report.result.findings)),
        search_(engines_, verifying(), taken_by(targets_)) {}

  // Gives the report its repairs, and the findings on the result.
  const Model& run() {
    for (const lint::Target& target : targets_) report_.targets.push_back(target.title());
    if (!targets_.empty()) model_ = fitted_to(targets_, model_, feeds_, report_);
    std::vector<Examination> examinations = examine_all(false);
    for (uint64_t round = 0; round < kMostRounds && repair_all(examinations); ++round)
      examinations = examine_all(false);
    const auto has_faults = [](const Examination& each) { return !each.faults.empty(); };
    if (std::ranges::any_of(examinations, has_faults)) examinations = examine_all(true);
    conclude(examinations);
    return model_;
  }

  void time() {
    const Progress progress("timing the model");
    for (const auto& [engine, run] : std::views::zip(engines_, report_.runs)) {
      if (!run.engine.why_nothing_runs.empty()) continue;
      std::vector<Model> models{model_};
      if (!have_stopped_.contains(engine)) models.push_back(original_);
      const std::vector<double> seconds = search_.engine(engine).time(models, feeds_, kSecondsToTimeModel, 2);
      report_.costs.push_back({engine, seconds.size() > 1 ? seconds[1] : 0, seconds[0]});
    }
  }

  // Whether each engine has run the result.
  [[nodiscard]] bool has_run() const {
    return std::ranges::all_of(
        report_.runs, [](const verify::Run& run) { return !run.engine.version.empty() || run.nodes_judged > 0; });
  }

 private:
  [[nodiscard]] verify::Options verifying() const {
    return {.model = options_.model,
            .trusted = options_.trusted,
            .inputs = options_.inputs,
            .limits = options_.limits,
            .samples = samples_};
  }

  // A changed model also gets a sample that has steered no repair. If that shows a fault, it stays among the others.
  std::vector<Examination> examine_all(bool explains) {
    if (!report_.repairs.empty() && report_.other_sample.empty() && !engines_.empty()) {
      if (const std::optional<inputs::Sample> other =
              scenario::other_sample(flat_, options_.inputs, ++other_samples_)) {
        samples_.insert(samples_.begin() + 1, *other);
        report_.other_sample = other->name;
      }
    }
    // New nodes may fail where the old ones did not, most often on rows that a mask leaves empty.
    if (!report_.repairs.empty() && !std::exchange(has_tried_masks_, true)) {
      if (const auto padded = inputs::left_padded(flat_, samples_[0])) samples_.push_back(*padded);
    }
    verify::Options options = verifying();
    options.explains = explains;
    std::vector<Examination> examinations;
    for (const std::string& engine : engines_) examinations.push_back(examine(model_, engine, options));
    return examinations;
  }

  // Whether the model has changed.
  bool repair_all(const std::vector<Examination>& examinations) {
    const size_t before = report_.repairs.size();
    for (const Examination& examination : examinations) {
      // What was found on the other engines is of the model as it was.
      if (report_.repairs.size() > before) break;
      std::set<std::string> shown;
      for (const Fault& fault : examination.faults) shown.insert_range(fault.finding.nodes);
      const std::set<std::string> explained = outputs_of_traced_races(model_, examination.faults);
      std::set<std::string> mended;
      for (const Fault& fault : examination.faults) {
        if (fault.is_unsteady && fault.finding.nodes.empty() && explained.contains(fault.finding.tensor)) continue;
        const auto is_mended = [&](const std::string& label) { return mended.contains(label); };
        if (std::ranges::any_of(fault.finding.nodes, is_mended)) continue;
        const std::vector<std::string> nodes = repair_one(fault, shown);
        mended.insert_range(nodes);
        if (nodes.empty()) continue;
        for (const Fault& related : related_faults(fault, model_, search_.engine(fault.engine)))
          mended.insert_range(repair_one(related, shown, true));
      }
      if (report_.repairs.size() == before) stop_overflow(examination.run);
    }
    if (report_.repairs.size() > before) report_.other_sample.clear();
    return report_.repairs.size() > before;
  }

  // Gives the nodes that it has mended.
  std::vector<std::string> repair_one(const Fault& fault, const std::set<std::string>& shown, bool is_related = false) {
    const Rule rule = fault.finding.rule;
    if (rule == Rule::kEngineCrash || rule == Rule::kEngineHang || rule == Rule::kEngineFailure ||
        rule == Rule::kModelRefused)
      have_stopped_.insert(fault.engine);
    if (!fault.model && !is_related) leave(fault, fault.is_unsteady);
    if (fault.finding.nodes.empty() && rule == Rule::kModelRefused) lower_version(fault);
    if (!fault.model || tried_.contains({fault.engine, fault.finding.nodes})) return {};
    const Progress progress(text("repairing {}", abridge(fault.finding.nodes, 2)));
    const Search::Found found = search_.find(fault);
    const std::optional<Mended> mended = search_.carry_out(found.plan, model_, feeds_, shown);
    if (!mended) {
      tried_[{fault.engine, fault.finding.nodes}] = found.tried;
      if (!is_related) leave(fault, true);
      if (is_related) left_.emplace_back(fault.finding.message, fault.finding.nodes);
      return {};
    }
    model_ = mended->model;
    Repair& repair = report_.repairs.emplace_back(Repair{.engine = fault.engine,
                                                         .nodes = mended->nodes,
                                                         .places = mended->places,
                                                         .spared = mended->spared,
                                                         .reason = fault.finding.message});
    for (const Step& step : found.plan) {
      repair.rules.emplace_back(step.opset > 0 ? "other-opset" : step.edit.rule->name);
      repair.text += (repair.text.empty() ? "" : ", and the new ") + text_of(step);
    }
    for (const auto& [reason, nodes] : mended->left) left_.emplace_back(reason, nodes);
    return mended->nodes;
  }

  void leave(const Fault& fault, bool needs_own_repair) {
    unmended_.push_back({fault.engine, fault.finding, report_.repairs.size(), needs_own_repair});
  }

  // A fault that comes and goes may have stayed away from the last check, so that alone does not clear it.
  [[nodiscard]] bool is_cleared(const Unmended& fault) const {
    const auto later = report_.repairs | std::views::drop(fault.repairs_before);
    if (!fault.needs_own_repair) return !later.empty();
    return std::ranges::any_of(later, [&](const Repair& repair) {
      return repair.engine == fault.engine && have_common_node(repair.nodes, fault.finding.nodes);
    });
  }

  // For an engine that does not even run a model of one node in this opset or IR version.
  void lower_version(const Fault& fault) {
    const auto is_read = [&](const Model& model) {
      const verify::Part trivial = verify::trivial_part(model);
      return search_.engine(fault.engine).runs(*trivial.model, trivial.inputs);
    };
    if (is_read(model_)) return;
    const int64_t own = opset_version(model_.opsets, "");
    for (int64_t opset = own; opset >= conversion::kOldestWritten; --opset) {
      Model older{.opsets = {{.version = opset}}};
      older.ir_version = io::lowest_ir_version(older);
      if (!is_read(older)) continue;
      rewrite::Result refusal;
      const std::optional<Model> converted = conversion::with_opset(model_, opset, {.given = feeds_}, refusal);
      report_.result.findings.append_range(refusal.findings);
      if (!converted || (opset == own && io::lowest_ir_version(model_) >= model_.ir_version)) return;
      model_ = *converted;
      model_.ir_version = io::lowest_ir_version(model_);
      model_.file.clear();
      report_.repairs.push_back(
          {.rules = {"other-opset"},
           .engine = fault.engine,
           .text = text("the model is now in opset {} and IR version {}", opset, model_.ir_version),
           .reason = fault.finding.message});
      return;
    }
  }

  void stop_overflow(const verify::Run& run) {
    std::set<std::string> labels;
    for (const Finding& finding : run.findings) {
      if (is_overflow_of(DType::kFloat16, finding)) labels.insert_range(finding.nodes);
    }
    if (labels.empty()) return;
    const Progress progress("choosing the nodes for float32");
    const Widened wider = widened(model_, samples_, labels);
    if (wider.nodes.empty()) return;
    model_ = wider.model;
    const std::vector<std::string> shown(std::from_range, labels);
    report_.repairs.push_back(
        {.rules = {"float32"},
         .engine = run.spec_string,
         .nodes = wider.nodes,
         .places = 1,
         .text = text("{} now in float32: those that overflow or nearly do, and their readers",
                      wider.nodes.size() == 1 ? "1 node is" : text("{} nodes are", wider.nodes.size())),
         .reason = wider.largest > highest_of(DType::kFloat16)
                       ? text("float16 overflows at {}, with values of up to {:.3g}", abridge(shown, 2), wider.largest)
                       : text("a sum overflows float16 at {}", abridge(shown, 2))});
  }

  void conclude(std::vector<Examination>& examinations) {
    std::vector<Finding>& findings = report_.result.findings;
    for (Examination& examination : examinations) {
      verify::Run& run = report_.runs.emplace_back(std::move(examination.run));
      // Of a target no more is asked than that it builds the model.
      if (run.was_only_built && !std::ranges::contains(options_.engines, run.spec_string)) run.verdict = Verdict::kOk;
      for (Finding& finding : std::exchange(run.findings, {})) {
        const auto tried = std::ranges::find_if(tried_, [&](const auto& entry) {
          return entry.first.first == run.spec_string && std::ranges::contains(finding.nodes, entry.first.second.at(0));
        });
        const bool is_narrowed =
            run.engine.profile.storage != Profile().storage && is_overflow_of(DType::kFloat32, finding);
        if (needs_repair(finding) || is_overflow_of(DType::kFloat16, finding) || is_narrowed)
          finding = as_not_repaired(finding, tried != tried_.end() ? tried->second : std::vector<std::string>());
        if (finding.rule == Rule::kNeedsStaticShapes) {
          finding.severity = Severity::kError;
          finding.help = "give it static shapes with `assay optimize --shape NAME=SIZES`, and repair that file";
        }
        if (engines_.size() > 1) finding.details.push_back("on " + run.spec_string);
        findings.push_back(std::move(finding));
      }
    }
    const auto is_dealt_with = [&](const std::string& label) {
      const auto names_it = [&](const auto& each) { return std::ranges::contains(each.nodes, label); };
      const auto fails_on_it = [&](const Finding& each) { return each.rule == Rule::kNotRepaired && names_it(each); };
      return std::ranges::any_of(report_.repairs, names_it) || std::ranges::any_of(findings, fails_on_it);
    };
    for (const Unmended& fault : unmended_) {
      const auto reports_it = [&](const Finding& each) {
        return each.rule == Rule::kNotRepaired &&
               (fault.finding.nodes.empty() || have_common_node(each.nodes, fault.finding.nodes));
      };
      if (!is_cleared(fault) && std::ranges::none_of(findings, reports_it))
        findings.push_back(as_not_repaired(fault.finding, {}));
    }
    for (const Finding& finding : objections_of(targets_, model_)) {
      if (finding.severity == Severity::kError && std::ranges::any_of(findings, [&](const Finding& each) {
            return each.rule == Rule::kNotRepaired && have_common_node(each.nodes, finding.nodes);
          }))
        continue;
      // A doubt of the table leaves it open whether the target takes the model.
      Finding& own = findings.emplace_back(as_not_repaired(finding, {}));
      own.severity = finding.severity;
      own.help = finding.severity == Severity::kError
                     ? "write that step in another way in the source model, or use a newer version of the engine"
                     : "the table does not say whether the target takes it; try the model on the target itself";
    }
    for (auto& [reason, nodes] : left_) {
      std::erase_if(nodes, is_dealt_with);
      if (nodes.empty()) continue;
      findings.push_back({.rule = Rule::kNotRepaired,
                          .severity = Severity::kWarning,
                          .nodes = nodes,
                          .message = text("the repair does not fit {}, where the same operators stand", abridge(nodes)),
                          .details = {reason},
                          .help = "the engine is right there on these inputs; give others with --inputs to be sure"});
    }
    remove_repeats(findings);
    std::ranges::stable_sort(findings, std::greater{}, &Finding::severity);
  }

  const Options& options_;
  Report& report_;
  std::vector<lint::Target> targets_;
  std::vector<std::string> engines_;
  Model original_, flat_, model_;
  std::vector<inputs::Sample> samples_;  // They refer to `flat_`.
  TensorMap feeds_;
  Search search_;
  uint64_t other_samples_ = 0;
  bool has_tried_masks_ = false;
  // By engine and nodes, the rules that were tried on a fault in vain.
  std::map<std::pair<std::string, std::vector<std::string>>, std::vector<std::string>> tried_;
  std::vector<std::pair<std::string, std::vector<std::string>>> left_;  // as Mended::left
  std::vector<Unmended> unmended_;
  std::set<std::string> have_stopped_;  // the engines that failed on the original, which therefore is not timed
};

Verdict verdict_of(const Report& report) {
  if (has_errors(report.result.findings)) return Verdict::kWrong;
  Verdict verdict = report.result.compared ? report.result.compared->verdict : Verdict::kOk;
  for (const verify::Run& run : report.runs) verdict = std::max(verdict, run.verdict);
  if (std::ranges::contains(report.result.findings, Rule::kNotRepaired, &Finding::rule))
    verdict = std::max(verdict, Verdict::kIncomplete);
  return verdict;
}

inputs::Options inputs_to_compare(const Options& options) {
  inputs::Options other = options.inputs;
  other.seed += other.samples;
  return other;
}

}  // namespace

bool may_help(const verify::Run& run) {
  const engines::EngineDescriptor* engine = engines::find_descriptor(run.engine.name);
  if (engine == nullptr || engine->runs != engines::Runs::kAnyModel ||
      engines::Spec::parse(run.spec_string).options.contains("model"))
    return false;
  return std::ranges::any_of(run.findings, [](const Finding& finding) {
    return (needs_repair(finding) && !finding.nodes.empty() && finding.rule != Rule::kProviderFallback) ||
           is_overflow_of(DType::kFloat16, finding);
  });
}

Report repair(const Options& options) {
  const Stopwatch stopwatch;
  Report report{.model = options.model};
  const Model original = io::load_in_order(options.model, &report.result.findings);
  const bool has_data_file = io::has_external_data(original);
  const Path output = io::claim_onnx(options.output, usual_output(options.model), has_data_file);
  Repairer repairer(options, original, report);
  const Model& model = repairer.run();
  const bool is_whole = !has_errors(report.result.findings);
  if (repairer.has_run() && (is_whole || options.writes_partial)) {
    // What is left unrepaired must not keep a partial result from being written.
    std::vector<Finding> findings = std::exchange(report.result.findings, {});
    const inputs::Options inputs = inputs_to_compare(options);
    rewrite::deliver(original, model, report.repairs.empty() ? nullptr : &inputs, {output, has_data_file},
                     report.result);
    report.result.findings.insert_range(report.result.findings.begin(), findings);
    remove_repeats(report.result.findings);
    if (is_whole && !report.repairs.empty() && !report.result.written.empty()) repairer.time();
  }
  report.verdict = verdict_of(report);
  report.seconds = stopwatch.seconds();
  return report;
}

std::optional<Model> repaired(const Options& options, const Model& model, Report& report) {
  Repairer repairer(options, model, report);
  const Model& result = repairer.run();
  if (verdict_of(report) == Verdict::kOk)
    report.result.compared = diff::diff({.inputs = inputs_to_compare(options), .reproducers = {}}, model, result);
  report.verdict = verdict_of(report);
  return report.verdict == Verdict::kOk ? std::optional(result) : std::nullopt;
}

}  // namespace assay::repair
