#include "assay/conform/conform.h"

#include <algorithm>
#include <ranges>

#include "assay/base/files.h"
#include "assay/base/progress.h"
#include "assay/conform/shrink.h"
#include "assay/conform/state.h"

namespace assay::conform {
namespace {

constexpr double kUsualBudget = 60;
constexpr double kSecondsBetweenSaves = 3;
constexpr int kDraftsPerCase = 12;
constexpr uint64_t kCasesOfGraph = 12;
constexpr uint64_t kMostRefusalsInRound = 6;

// A cell that has only been refused this often, or has crashed or hung so often, is then tried in few rounds.
constexpr int64_t kManyRefusals = 8;
constexpr int64_t kManyCrashes = 3;
constexpr uint64_t kRoundsOfRest = 11;

std::vector<std::string> items_of(const std::vector<std::string>& lists) {
  std::vector<std::string> items;
  for (const std::string& list : lists) items.append_range(split(lowercase(list), ','));
  return items;
}

std::vector<const Recipe*> recipes_for(const Options& options) {
  const std::vector<std::string> names = items_of(options.operators);
  const auto is_named = [](const Recipe& recipe, const std::string& name) {
    return lowercase(recipe.name) == name || (name == "fusions" && recipe.is_graph());
  };
  for (const std::string& name : names) {
    if (std::ranges::any_of(all_recipes(), [&](const Recipe& recipe) { return is_named(recipe, name); })) continue;
    throw Error(Cause::kBadInput, text("there are no cases for \"{}\"", name),
                "--op takes the names of ONNX's operators, of the matrix's other rows, and `fusions` for all those");
  }
  std::vector<const Recipe*> recipes;
  for (const Recipe& recipe : all_recipes()) {
    if (names.empty() || std::ranges::any_of(names, [&](const std::string& name) { return is_named(recipe, name); }))
      recipes.push_back(&recipe);
  }
  return recipes;
}

std::vector<DType> types_for(const Options& options) {
  const std::vector<std::string> names = items_of(options.types);
  const std::vector<std::string> known(
      std::from_range, all_types() | std::views::transform([](DType type) { return lowercase(name_of(type)); }));
  for (const std::string& name : names) {
    if (!std::ranges::contains(known, name)) bad_input("--type is one of {}, not \"{}\"", join(known, ", "), name);
  }
  std::vector<DType> types;
  for (const auto& [type, name] : std::views::zip(all_types(), known)) {
    if (names.empty() || std::ranges::contains(names, name)) types.push_back(type);
  }
  return types;
}

// The operators of one have the same rule for their shapes.
std::string family_of(const std::string& op) {
  if (op.starts_with("Reduce")) return "Reduce";
  return op.ends_with("Pool") && !op.starts_with("Global") ? "Pool" : op;
}

Fault fault_of(const Result& result, const std::vector<Explanation>& explanations) {
  const auto common = std::ranges::find_if(explanations, is_common_cause);
  Fault fault{.key = common != explanations.end() ? common->text : ""};
  if (!fault.key.empty() || !result.miss) return fault;
  std::set<std::string> operators;
  std::set<std::string> attributes;
  for (const Node* node : result.miss->part.nodes) {
    operators.insert(result.miss->comparison.has_wrong_type ? family_of(node->op_type) : node->op_type);
    attributes.insert_range(node->attributes | std::views::transform(&Attribute::name));
  }
  fault.key = text("{} {}", join(std::vector<std::string>(std::from_range, operators), " "), result.crash.rule);
  fault.edge = result.edge();
  if (operators.size() == 1 && fault.edge != Edge::kEmpty) fault.attributes.assign_range(attributes);
  return fault;
}

// A case that needs all that a known fault needs may well fail through that one.
bool covers(const Fault& known, const Fault& other) {
  const auto is_big = [](Edge edge) {
    return edge == Edge::kLarge || edge == Edge::kLargest || edge == Edge::kInfinity;
  };
  return known.key == other.key && std::ranges::includes(other.attributes, known.attributes) &&
         (known.edge == Edge::kOrdinary || known.edge == other.edge || (is_big(known.edge) && is_big(other.edge)));
}

class Campaign {
 public:
  explicit Campaign(const Options& options)
      : options_(options),
        report_{.spelling = options.engine, .seed = options.seed},
        examiner_(engines::Spec::parse(options.engine), options.limits, options.reproducers, folders_) {}

  Report run() {
    const engines::Spec spec = engines::Spec::parse(options_.engine);
    if (spec.name == "dump" || spec.options.contains("model"))
      bad_input("conform makes its own models, which a dump or the option model= cannot run");
    if (!options_.state.empty()) require_writable(options_.state);
    const std::vector<const Recipe*> recipes = recipes_for(options_);
    const std::vector<DType> types = types_for(options_);
    report_.engine.name = spec.name;
    bool has_lasted = true;
    try {
      report_.engine = examiner_.info();
      report_.notes = report_.engine.findings;
      lay_out(recipes, types);
      resume();
      take_steps();
    } catch (const engines::Fault& fault) {
      report_.notes.push_back(fault.finding());
      has_lasted = false;
    }
    give_verdict(has_lasted);
    return report_;
  }

 private:
  struct Row {
    const Recipe* recipe;
    std::vector<int64_t> opsets;
  };

  void lay_out(const std::vector<const Recipe*>& recipes, const std::vector<DType>& types) {
    const engines::Info& info = report_.engine;
    const auto newest = static_cast<int64_t>(
        options_.newest_opset > 0 ? std::min<uint64_t>(options_.newest_opset, INT32_MAX) : INT32_MAX);
    for (const Recipe* recipe : recipes) {
      const bool applies = recipe->is_graph()
                               ? info.rewrites
                               : info.operators.empty() || std::ranges::contains(info.operators, recipe->name);
      for (const DType type : types) {
        std::vector<int64_t> opsets = opsets_for(*recipe, type, newest);
        if (opsets.empty() || (!applies && (options_.operators.empty() || recipe->is_graph()))) continue;
        report_.cells.push_back({recipe->name, type});
        rows_.push_back({recipe, std::move(opsets)});
      }
    }
    if (rows_.empty()) bad_input("no operator is left with those types, in that opset and on that engine");
    for (const std::string& name : info.operators.empty() ? io::standard_operators() : info.operators) {
      if (options_.operators.empty() && !std::ranges::contains(all_recipes(), name, &Recipe::name))
        report_.without_cases.push_back(name);
    }
  }

  [[nodiscard]] std::string call() const {
    return text("--engine {} (version {}) --seed {} --opset {} --op {} --type {}", options_.engine,
                report_.engine.version, options_.seed, options_.newest_opset, join(items_of(options_.operators), ","),
                join(items_of(options_.types), ","));
  }

  void resume() {
    std::error_code error;
    if (options_.state.empty() || std::filesystem::file_size(options_.state, error) == 0 || error) return;
    load_state(report_, call(), options_.state);
    for (const Fault& fault : report_.faults)
      folders_.push_back(lowercase(Path(fault.finding.reproducer).filename().string()));
  }

  void take_steps() {
    const double budget = options_.budget.value_or(options_.rounds > 0 ? INFINITY : kUsualBudget);
    const uint64_t last =
        options_.rounds > 0 ? std::min(options_.rounds, UINT64_MAX / rows_.size()) * rows_.size() : UINT64_MAX;
    const bool counts_seconds = std::isfinite(budget);
    Progress progress(counts_seconds ? "seconds spent on cases" : "cases",
                      static_cast<int64_t>(std::min(
                          counts_seconds ? budget : static_cast<double>(last - std::min(last, report_.steps)), 1e15)));
    const Stopwatch stopwatch;
    const double earlier = report_.seconds;
    double saved_at = 0;
    for (int64_t shown = 0; report_.steps < last &&
                            (stopwatch.seconds() < budget || (!options_.budget && report_.steps < rows_.size()));) {
      step(report_.steps % rows_.size(), report_.steps / rows_.size());
      ++report_.steps;
      report_.seconds = earlier + stopwatch.seconds();
      for (const int64_t now = counts_seconds ? static_cast<int64_t>(stopwatch.seconds()) : shown + 1; shown < now;
           ++shown)
        progress.advance();
      if (options_.state.empty() || stopwatch.seconds() < saved_at + kSecondsBetweenSaves) continue;
      save_state(report_, call(), options_.state);
      saved_at = stopwatch.seconds();
    }
    if (!options_.state.empty()) save_state(report_, call(), options_.state);
  }

  static bool rests(const Cell& cell, uint64_t round) {
    const bool is_refused = cell.status() == Status::kUnsupported && cell.count(Status::kUnsupported) >= kManyRefusals;
    const bool is_broken = cell.count(Status::kCrashed) >= std::max(kManyCrashes, cell.count(Status::kRight));
    return (is_refused || is_broken) && round % kRoundsOfRest != 0;
  }

  [[nodiscard]] std::optional<Case> draw(const Row& row, const Cell& cell, uint64_t round, uint64_t index) const {
    Random random(options_.seed, text("{} {} {} {}", cell.op, cell.type, round, index));
    const std::span<const Edge> edges = edges_of(cell.type);
    const Edge of_graph = index % 4 == 3 ? Edge::kTies : Edge::kOrdinary;
    for (int draft = 0; draft < kDraftsPerCase; ++draft) {
      const Plan plan{.type = cell.type,
                      .edge = row.recipe->is_graph() ? of_graph : edges[round % edges.size()],
                      .opset = row.opsets[random.next() % row.opsets.size()],
                      .seed = random.next()};
      if (std::optional<Case> example = make_case(*row.recipe, plan)) return example;
    }
    return std::nullopt;
  }

  void step(size_t index, uint64_t round) {
    Cell& cell = report_.cells[index];
    const Row& row = rows_[index];
    // A graph has far more forms than an operator has.
    uint64_t cases = row.recipe->is_graph() ? kCasesOfGraph : 1;
    for (uint64_t i = 0; i < cases && !rests(cell, round); ++i) {
      const Result result = try_case(cell, *row.recipe, draw(row, cell, round, i));
      ++cell.cases.at(std::to_underlying(result.status));
      // An engine that has only some forms of the operator must not lose the round's edge values for that.
      if (result.status == Status::kUnsupported && cell.status() >= Status::kRight && cases < kMostRefusalsInRound)
        ++cases;
      if (result.status == Status::kUnsupported && cell.refusal.empty()) cell.refusal = result.reason;
      if (result.status == Status::kOpen && cell.open.empty()) cell.open = result.reason;
    }
  }

  // One that the reference cannot judge is not tried.
  Result try_case(Cell& cell, const Recipe& recipe, std::optional<Case> example) {
    try {
      Result result = example ? examiner_.examine(*std::move(example)) : Result();
      if (!result.late_crash.rule.empty() && last_cell_ != nullptr) file_late_crash(*last_cell_, result.late_crash);
      last_cell_ = &cell;
      if (result.fails()) file(cell, recipe, result);
      return result;
    } catch (const Error& error) {
      if (error.cause() == Cause::kInvalidModel || error.cause() == Cause::kUnsupported) return {};
      throw;
    }
  }

  void file(Cell& cell, const Recipe& recipe, Result& result) {
    const auto find = [&](const Fault& fault) {
      return std::ranges::find_if(report_.faults, [&](const Fault& known) { return covers(known, fault); });
    };
    examiner_.isolate(result);
    if (!result.fails()) return;
    const std::vector<Explanation> before = examiner_.explain(result);
    auto known = find(fault_of(result, before));
    if (known == report_.faults.end()) {
      result = shrink(examiner_, recipe, std::move(result));
      if (!result.fails()) return;
      Fault fault = fault_of(result, examiner_.explain(result));
      known = find(fault);
      if (known == report_.faults.end()) {
        fault.finding = examiner_.report(result, before);
        known = add(std::move(fault));
      }
    }
    count_in(cell, known - report_.faults.begin());
  }

  void file_late_crash(Cell& cell, Finding crash) {
    crash.message = text("after a case of {} in {}, {}", cell.op, cell.type, crash.message);
    crash.details.emplace_back(
        "the case that met it does not crash a fresh engine, so this or an earlier one caused it");
    const std::string key = cell.op + " late";
    const size_t index = std::ranges::find(report_.faults, key, &Fault::key) - report_.faults.begin();
    if (index == report_.faults.size()) report_.faults.push_back({.key = key, .finding = std::move(crash)});
    ++cell.cases.at(std::to_underlying(Status::kCrashed));
    count_in(cell, index);
  }

  void count_in(Cell& cell, size_t fault) {
    ++report_.faults[fault].cases;
    if (!std::ranges::contains(cell.faults, fault)) cell.faults.push_back(fault);
  }

  std::vector<Fault>::iterator add(Fault fault) {
    // One optimiser's fault shows in groups of many forms.
    const auto is_same_rewrite = [&](const Fault& known) {
      return fault.finding.rule == "wrong-rewrite" && !fault.finding.optimizers.empty() &&
             known.finding.optimizers == fault.finding.optimizers && known.finding.nodes.size() > 1;
    };
    const auto same = std::ranges::find_if(report_.faults, is_same_rewrite);
    if (same == report_.faults.end()) return report_.faults.insert(same, std::move(fault));
    std::error_code ignored;
    if (!fault.finding.reproducer.empty()) std::filesystem::remove_all(fault.finding.reproducer, ignored);
    return same;
  }

  void give_verdict(bool has_lasted) {
    const bool has_judged =
        std::ranges::any_of(report_.cells, [](const Cell& cell) { return cell.status() >= Status::kRight; });
    report_.verdict =
        has_lasted && has_judged && report_.steps >= rows_.size() ? verify::Verdict::kOk : verify::Verdict::kIncomplete;
    if (!report_.faults.empty() || has_errors(report_.notes)) report_.verdict = verify::Verdict::kWrong;
  }

  const Options& options_;
  Report report_;
  std::vector<Row> rows_;  // one for each cell
  Cell* last_cell_ = nullptr;
  std::vector<std::string> folders_;
  Examiner examiner_;
};

}  // namespace

Report conform(const Options& options) { return Campaign(options).run(); }

}  // namespace assay::conform
