#include "assay/conform/conform.h"

#include <algorithm>
#include <ranges>

#include "assay/base/files.h"
#include "assay/base/progress.h"
#include "assay/conform/faults.h"
#include "assay/conform/like.h"
#include "assay/conform/shares.h"
#include "assay/conform/shrink.h"
#include "assay/conform/state.h"

namespace assay::conform {
namespace {

constexpr double kUsualBudget = 60;
constexpr double kSecondsBetweenSaves = 3;
constexpr int kDraftsPerCase = 12;
constexpr uint64_t kCasesOfGraph = 12;
constexpr uint64_t kMostRefusalsInRound = 6;

// A cell that has had only refusals, or many crashes or hangs, is then tried only once in kBackoffRounds rounds.
constexpr int64_t kManyRefusals = 8;
constexpr int64_t kManyCrashes = 3;
constexpr uint64_t kBackoffRounds = 11;

std::vector<std::string> items_of(const std::vector<std::string>& lists) {
  std::vector<std::string> items;
  for (const std::string& list : lists) items.append_range(split(lowercase(list), ','));
  return items;
}

std::vector<const Recipe*> recipes_for(const Options& options, const std::vector<Recipe>& all) {
  const std::vector<std::string> names = items_of(options.operators);
  const auto is_named = [](const Recipe& recipe, const std::string& name) {
    return lowercase(recipe.name) == name || (name == "fusions" && recipe.is_graph());
  };
  for (const std::string& name : names) {
    if (std::ranges::any_of(all, [&](const Recipe& recipe) { return is_named(recipe, name); })) continue;
    std::vector<std::string> known{"fusions"};
    for (const Recipe& recipe : all) known.emplace_back(recipe.name);
    throw Error(
        Cause::kBadInput, text("there are no cases for \"{}\"", name),
        suggest(name, known,
                "--op takes the names of ONNX's operators, of the matrix's other rows, and `fusions` for all those"));
  }
  std::vector<const Recipe*> recipes;
  for (const Recipe& recipe : all) {
    if (names.empty() || std::ranges::any_of(names, [&](const std::string& name) { return is_named(recipe, name); }))
      recipes.push_back(&recipe);
  }
  return recipes;
}

std::vector<Recipe> recipes_of(const Options& options, std::set<std::string>& left_out) {
  if (!options.like.empty()) return recipes_like(options.like, options.inputs, left_out);
  if (!options.inputs.path.empty() || !options.inputs.shapes.empty()) bad_input("--inputs and --shape go with --like");
  return all_recipes();
}

std::vector<DType> types_for(const Options& options) {
  const std::vector<std::string> names = items_of(options.types);
  const std::vector<std::string> known(
      std::from_range, all_types() | std::views::transform([](DType type) { return lowercase(name_of(type)); }));
  for (const std::string& name : names) choice_among("--type", name, known);
  std::vector<DType> types;
  for (const auto& [type, name] : std::views::zip(all_types(), known)) {
    if (names.empty() || std::ranges::contains(names, name)) types.push_back(type);
  }
  return types;
}

class Campaign {
 public:
  Campaign(const Options& options, Share* share)
      : options_(options),
        share_(share),
        report_{.spec_string = options.engine, .seed = options.seed},
        case_runner_(engines::Spec::parse(options.engine), options.limits, options.reproducers, folders_) {}

  Report run() {
    const engines::Spec spec = engines::Spec::parse(options_.engine);
    engines::require_fit_for(engines::Purpose::kConform, spec);
    if (spec.options.contains("model")) bad_input("conform makes its own models, so the engine takes no model=");
    if (!options_.state.empty()) require_writable(options_.state);
    const std::vector<const Recipe*> recipes = recipes_for(options_, recipes_);
    const std::vector<DType> types = types_for(options_);
    report_.engine.name = spec.name;
    bool engine_survived = true;
    try {
      report_.engine = case_runner_.info();
      report_.notes = report_.engine.findings;
      build_matrix(recipes, types);
      resume();
      run_rounds();
    } catch (const engines::EngineFailure& fault) {
      report_.notes.push_back(fault.finding());
      engine_survived = false;
    }
    if (share_ != nullptr) share_->engine_survived = engine_survived;
    report_.give_verdict(engine_survived, share_ == nullptr && !options_.like.empty());
    return report_;
  }

 private:
  struct Row {
    const Recipe* recipe;
    std::vector<int64_t> opsets;
  };

  // The newest opset in which the engine takes a Relu, or else ONNX's newest. Newer cases would only be refused.
  int64_t opset_of_engine() {
    constexpr int64_t kOldestTried = 17;
    if (!report_.engine.operators.empty()) return io::newest_opset();
    const Recipe& relu = *std::ranges::find(all_recipes(), "Relu", &Recipe::name);
    for (int64_t opset = io::newest_opset(); opset >= kOldestTried; --opset) {
      const std::optional<Case> example = make_case(relu, {.opset = opset, .choices = std::vector<int64_t>()});
      const Status status = example ? case_runner_.examine(*example).status : Status::kUnsupported;
      if (status != Status::kUnsupported && status != Status::kCrashed) return opset;
    }
    return io::newest_opset();
  }

  void build_matrix(const std::vector<const Recipe*>& recipes, const std::vector<DType>& types) {
    const engines::Info& info = report_.engine;
    const auto newest = static_cast<int64_t>(
        options_.newest_opset > 0 ? std::min<uint64_t>(options_.newest_opset, INT32_MAX) : INT32_MAX);
    const int64_t taken = options_.newest_opset > 0 || !options_.like.empty() ? newest : opset_of_engine();
    for (const Recipe* recipe : recipes) {
      const bool applies = recipe->is_graph()
                               ? info.rewrites
                               : info.operators.empty() || std::ranges::contains(info.operators, recipe->name);
      for (const DType type : types) {
        std::vector<int64_t> opsets = opsets_for(*recipe, type, newest);
        if (opsets.empty() || (!applies && (options_.operators.empty() || recipe->is_graph()))) continue;
        // If all of a row's opsets are too new for the engine, the oldest stays, so that the matrix shows the refusal.
        while (opsets.size() > 1 && opsets.back() > taken) opsets.pop_back();
        report_.cells.push_back({recipe->name, type});
        rows_.push_back({recipe, std::move(opsets)});
      }
    }
    if (rows_.empty()) bad_input("no operator is left with those types, in that opset and on that engine");
    if (options_.operators.empty()) report_.without_cases.assign_range(left_out_);
    for (const std::string& name : info.operators.empty() ? io::standard_operators() : info.operators) {
      if (options_.operators.empty() && options_.like.empty() &&
          !std::ranges::contains(all_recipes(), name, &Recipe::name))
        report_.without_cases.push_back(name);
    }
  }

  [[nodiscard]] std::string call() const {
    return text("--engine {} (version {}) --seed {} --opset {} --op {} --type {}{}", options_.engine,
                report_.engine.version, options_.seed, options_.newest_opset, join(items_of(options_.operators), ","),
                join(items_of(options_.types), ","),
                options_.like.empty() ? ""
                                      : text(" --like {} {} {}", options_.like.string(), options_.inputs.path.string(),
                                             join(options_.inputs.shapes, " ")));
  }

  void resume() {
    std::error_code error;
    if (options_.state.empty() || std::filesystem::file_size(options_.state, error) == 0 || error) return;
    load_state(report_, call(), options_.state);
    for (const Fault& fault : report_.faults)
      folders_.emplace(lowercase(Path(fault.finding.reproducer).filename().string()), 1);
  }

  void run_rounds() {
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

  // In the types that tuned kernels are written for, a round with ordinary values has one more case.
  static bool takes_real_sizes(DType type, uint64_t round) {
    const std::span<const EdgeCase> edges = edges_of(type);
    return edges[round % edges.size()] == EdgeCase::kOrdinary &&
           std::ranges::contains(std::array{DType::kFloat32, DType::kFloat16, DType::kInt8, DType::kUint8}, type);
  }

  static bool is_backing_off(const Cell& cell, uint64_t round) {
    const bool is_refused = cell.status() == Status::kUnsupported && cell.count(Status::kUnsupported) >= kManyRefusals;
    const bool is_broken = cell.count(Status::kCrashed) >= std::max(kManyCrashes, cell.count(Status::kRight));
    return (is_refused || is_broken) && round % kBackoffRounds != 0;
  }

  [[nodiscard]] std::optional<Case> draw(const Row& row, const Cell& cell, uint64_t round, uint64_t index,
                                         bool has_real_sizes) const {
    Random random(options_.seed, text("{} {} {} {}", cell.op, cell.type, round, index));
    const std::span<const EdgeCase> edges = edges_of(cell.type);
    const EdgeCase of_graph = index % 4 == 3 && !row.recipe->copy ? EdgeCase::kTies : EdgeCase::kOrdinary;
    for (int draft = 0; draft < kDraftsPerCase; ++draft) {
      const Plan plan{.type = cell.type,
                      .edge = row.recipe->is_graph() ? of_graph : edges[round % edges.size()],
                      .opset = row.opsets[random.next() % row.opsets.size()],
                      .seed = random.next(),
                      .has_real_sizes = has_real_sizes,
                      .form = index % row.recipe->forms};
      if (std::optional<Case> example = make_case(*row.recipe, plan)) return example;
    }
    return std::nullopt;
  }

  void step(size_t index, uint64_t round) {
    if (share_ != nullptr && index % share_->count != share_->index) return;
    Cell& cell = report_.cells[index];
    const Row& row = rows_[index];
    // A graph has far more forms than an operator has.
    uint64_t cases = row.recipe->is_graph() && !row.recipe->copy ? kCasesOfGraph : row.recipe->forms;
    const uint64_t more = row.recipe->copy || !takes_real_sizes(cell.type, round) ? 0 : 1;
    for (uint64_t i = 0; i < cases + more && !is_backing_off(cell, round); ++i) {
      if (i == cases && cell.status() < Status::kRight) break;
      const Result result = try_case(cell, *row.recipe, draw(row, cell, round, i, i == cases));
      ++cell.cases.at(std::to_underlying(result.status));
      // After a refusal another form of the operator is drawn, so that the round's edge values are still tested.
      if (result.status == Status::kUnsupported && cell.status() >= Status::kRight && i < cases &&
          cases < kMostRefusalsInRound && !row.recipe->copy)
        ++cases;
      if (result.status == Status::kUnsupported && cell.refusal.empty()) cell.refusal = result.reason;
      if (result.status == Status::kOpen && cell.open.empty()) cell.open = result.reason;
    }
  }

  // A case that the reference cannot judge counts as not tried.
  Result try_case(Cell& cell, const Recipe& recipe, std::optional<Case> example) {
    try {
      Result result = example ? case_runner_.examine(*std::move(example), recipe.copy != nullptr) : Result();
      if (result.late_crash.rule != Rule::kNone && last_cell_ != nullptr)
        record_late_crash(*last_cell_, result.late_crash);
      last_cell_ = &cell;
      if (result.is_wrong_next_time) {
        record_history(cell, result);
      } else if (result.fails()) {
        handle_failure(cell, recipe, result);
      }
      return result;
    } catch (const Error& error) {
      if (error.cause() == Cause::kInvalidModel || error.cause() == Cause::kUnsupported) return {};
      throw;
    }
  }

  void handle_failure(Cell& cell, const Recipe& recipe, Result& result) {
    case_runner_.isolate(result);
    if (!result.fails()) return;
    const std::vector<Explanation> before = case_runner_.explain(result);
    const auto smallest = [&] {
      result = shrink(case_runner_, recipe, std::move(result));
      return result.fails() ? std::optional(fault_of(result, case_runner_.explain(result))) : std::nullopt;
    };
    const auto finding = [&] { return case_runner_.report(result, before); };
    const Fault first = fault_of(result, before);
    if (share_ == nullptr) return record_failure(report_, cell, first, smallest, finding);
    std::optional<Fault> least = smallest();
    if (least) least->finding = stash_reproducer(finding());
    share_->failures.push_back({report_.steps, place_of(cell), first, least});
  }

  // Moves the reproducer to a temporary folder. It gets its final name when the shares are joined.
  Finding stash_reproducer(Finding finding) {
    folders_.clear();
    if (finding.reproducer.empty()) return finding;
    const Path written = finding.reproducer;
    const Path folder = options_.reproducers / text(".{}", share_->failures.size());
    std::filesystem::create_directories(folder);
    std::filesystem::rename(written, folder / written.filename());
    finding.reproducer = (folder / written.filename()).string();
    return finding;
  }

  void record_late_crash(Cell& cell, Finding crash) {
    crash.message = text("after a case of {} in {}, {}", cell.op, cell.type, crash.message);
    crash.details.emplace_back(
        "the case that met it does not crash a fresh engine, so this or an earlier one caused it");
    ++cell.cases.at(std::to_underlying(Status::kCrashed));
    record(cell, {.key = cell.op + " late", .finding = std::move(crash)});
  }

  void record_history(Cell& cell, const Result& result) {
    const Group nodes(std::from_range, result.example.model.graph->nodes());
    record(cell, {.key = "history",
                  .finding = {.rule = Rule::kDependsOnHistory,
                              .message = text("{} in {} is right once, and wrong in the next run", cell.op, cell.type),
                              .details = describe(result.example, nodes),
                              .help = "`assay verify` on the model traces that, and writes a reproducer"}});
  }

  void record(Cell& cell, const Fault& fault) {
    if (share_ == nullptr) return record_by_key(report_, cell, fault);
    share_->failures.push_back({report_.steps, place_of(cell), fault});
  }

  [[nodiscard]] size_t place_of(const Cell& cell) const { return &cell - report_.cells.data(); }

  const Options& options_;
  Share* share_;  // null unless this is one share of a run on Ray
  std::set<std::string> left_out_;
  const std::vector<Recipe> recipes_ = recipes_of(options_, left_out_);
  Report report_;
  std::vector<Row> rows_;  // one for each cell
  Cell* last_cell_ = nullptr;
  TakenNames folders_;
  CaseRunner case_runner_;
};

}  // namespace

Report conform(const Options& options) {
  if (options.ray.address.empty() && options.ray.resources.empty()) return Campaign(options, nullptr).run();
  std::set<std::string> left_out;
  return conform_on_ray(options,
                        recipes_for(options, recipes_of(options, left_out)).size() * types_for(options).size());
}

Share conform_share(const Options& options, size_t index, size_t count) {
  if (index >= count) bad_input("there is no such share");
  Share share{.index = index, .count = count};
  share.report = Campaign(options, &share).run();
  return share;
}

}  // namespace assay::conform
