// Times each engine's defaults, varies one setting at a time on those that might win, and then times the finalists
// again in interleaved rounds.
#include <algorithm>
#include <deque>
#include <ranges>

#include "assay/advise/quality.h"
#include "assay/advise/rescue.h"
#include "assay/advise/settings.h"
#include "assay/base/progress.h"
#include "assay/bench/checker.h"
#include "assay/independence/proof.h"
#include "assay/repair/repair.h"
#include "assay/tensor/elements.h"

namespace assay::advise {
namespace {

using bench::Check;
using bench::Metric;
using bench::Row;
using Turn = engines::Tuning::Turn;

// These are fractions of the time budget. Tuning stops once kTuningShare of it has passed.
constexpr double kTrialShare = 1.0 / 200, kCompileShare = 0.1, kTuningShare = 0.6, kFinalsShare = 0.2;
// A family that costs this many times as much as the best is not tuned further.
constexpr double kPruneRatio = 2.5;
// A setting is adopted only if it is better by this factor.
constexpr double kLeastGain = 1.03;
constexpr size_t kMostFinalists = 4;
constexpr int kMostRescues = 6;

struct Trial {
  Point point;
  Row row;
};

// An engine on one device in one precision.
struct Family {
  Trial start, best;
  std::vector<std::string> fixed;  // the options that the user gave
  bool is_default = false;
};

// The largest difference of any output, as a share of that output's largest value.
double distance(const std::vector<Tensor>& from, const std::vector<Tensor>& to) {
  double most = 0;
  for (const auto [a, b] : std::views::zip(from, to)) {
    if (!a.is_array() || !is_float(a.dtype()) || a.dims() != b.dims()) continue;
    double scale = 0;
    double gap = 0;
    for (const auto [x, y] : std::views::zip(numbers_of(a), numbers_of(b))) {
      scale = std::max(scale, std::abs(x));
      gap = std::max(gap, std::abs(x - y));
    }
    if (scale > 0) most = std::max(most, gap / scale);
  }
  return most;
}

bool is_full_precision(const Row& row) { return row.engine.profile.name == Profile().name; }

std::vector<std::string> engines_with(Turn turn) {
  return engines::engine_names([&](const engines::EngineDescriptor& engine) { return engine.tuning.turn == turn; });
}

class Search {
 public:
  Search(const Options& options, const Model& model, double budget, Report& report)
      : options_(options),
        model_(model),
        budget_(budget),
        quality_(options.quality.data.inputs.path.empty()
                     ? nullptr
                     : std::make_unique<QualityCheck>(options, model, report.findings)),
        report_(report),
        goal_(report.goal),
        machine_(bench::machine_of(bench::read_own_system)) {}

  void run() {
    report_.machine = machine_;
    report_.findings = bench::warnings_on(machine_);
    for (const std::string& spec_string : options_.engines.empty() ? engines_with(Turn::kFirst) : options_.engines)
      screen({engines::Spec::parse(spec_string)}, false);
    // Verifying may be slow, so the likely winner goes first, while tuning can still be cut short to save time.
    sort();
    while (!families_.empty() && !passes_verify(families_[0].best.row)) {
      const Trial wrong = families_[0].best;
      families_.erase(families_.begin());
      rescue(wrong);
      sort();
    }
    for (Family& family : families_) tune(family);
    const size_t tuned = families_.size();
    for (const std::string& compiler : engines_with(Turn::kIfTimeAllows)) {
      if (options_.engines.empty()) screen({engines::Spec::parse(compiler)}, true);
    }
    for (Family& family : families_ | std::views::drop(tuned)) tune(family);
    sort();
    time_finalists();
  }

 private:
  [[nodiscard]] double cost(const Row& row) const {
    return cost_of(figure_of(row, goal_.metric()).value, goal_.metric());
  }

  // Meeting the goal comes first, and then speed.
  [[nodiscard]] bool is_better(const Row& a, const Row& b, double margin = 1) const {
    const double miss_a = std::max(1.0, goal_.miss_ratio(a));
    const double miss_b = std::max(1.0, goal_.miss_ratio(b));
    if (miss_a == 1 && miss_b == 1) return cost(a) * margin < cost(b);
    return miss_a == 1 || miss_a * margin < miss_b;
  }

  void sort() {
    std::ranges::stable_sort(families_,
                             [&](const Family& a, const Family& b) { return is_better(a.best.row, b.best.row); });
  }

  [[nodiscard]] bool has_time(double share) const { return stopwatch_.seconds() < share * budget_; }

  Row row_for(const Point& point) {
    auto& work = works_[{point.repaired_for, point.batch}];
    if (!work && point.repaired_for.empty())
      work = bench::generation_or_workload_of(options_.model, model_, options_.inputs, point.batch);
    if (!work)
      work = bench::generation_or_workload_of(repair::usual_output(options_.model), repaired_.at(point.repaired_for),
                                              options_.inputs, point.batch);
    return {{work, point.spec_string(), point.streams}};
  }

  Trial attempt(const Point& point, bool limits_compile_time) {
    const Progress progress("trying " + point.spec_string());
    Trial trial{point, row_for(point)};
    bench::Plan plan{.seconds = std::clamp(kTrialShare * budget_, 0.1, 3.0), .rounds = 1, .may_use_caches = true};
    if (limits_compile_time) plan.limits.load = plan.limits.run = kCompileShare * budget_;
    bench::measure({&trial.row, 1}, plan);
    report_.tried += trial.row.is_timed() ? 1 : 0;
    return trial;
  }

  void drop(const Row& row, const std::string& lead) {
    Choice choice{row.spec};
    const auto worst = std::ranges::max_element(row.findings, {}, &Finding::severity);
    choice.reasons.push_back(worst == row.findings.end() ? lead : text("{}: {}", lead, worst->message));
    choice.row = row;
    report_.dropped.push_back(std::move(choice));
  }

  // Drops a row that is wrong. One that could be verified only in part is kept, and the report says so.
  bool passes_verify(Row& row) {
    checker_.check(row);
    if (row.check == Check::kWrong) {
      drop(row, "wrong");
      return false;
    }
    if (!quality_ || is_full_precision(row) || quality_->of(row).passes()) return true;
    drop(row, text("it computes in {}, with {}", row.engine.profile.name, drop_sentence(quality_->of(row).worst())));
    return false;
  }

  // Tries an engine that is wrong or fails with the setting that avoids that, and on a repaired model.
  void rescue(const Trial& trial) {
    const Row& row = trial.row;
    if (!trial.point.repaired_for.empty() || rescues_left_ == 0) return;
    --rescues_left_;
    const Rescue found = rescue_for(row);
    if (found.repaired && !workarounds_.contains(row.spec)) {
      repaired_[row.spec] = *found.repaired;
      screen({.spec = trial.point.spec, .repaired_for = row.spec}, false);
    }
    if (found.workaround.empty()) return;
    const Point avoiding{engines::Spec::parse(found.workaround)};
    if (workarounds_.insert(avoiding.spec_string()).second) screen(avoiding, false);
  }

  [[nodiscard]] std::string repaired_for(const Row& row) const {
    const auto own = std::ranges::find(works_, row.work, [](const auto& entry) { return entry.second; });
    return own->first.first;
  }

  void screen(const Point& first, bool is_compiler) {
    const std::string spec_string = first.spec_string();
    const bool limits_compile_time = is_compiler && !families_.empty();
    if (limits_compile_time && !has_time(kTuningShare))
      return report_.dropped.push_back({spec_string, {"not tried, for lack of time; raise --budget"}});
    std::deque<Point> waiting{first};
    for (bool is_first = true; !waiting.empty(); is_first = false, waiting.pop_front()) {
      const Trial trial = attempt(waiting[0], limits_compile_time);
      const auto has = [&](Rule rule) { return std::ranges::contains(trial.row.findings, rule, &Finding::rule); };
      if (trial.row.is_timed())
        waiting.append_range(other_starting_points(trial.point, trial.row.engine) |
                             std::views::filter([&](const Point& each) {
                               return is_first || each.spec.options.size() > trial.point.spec.options.size();
                             }));
      if (has(Rule::kEngineMissing)) {
        report_.dropped.push_back({spec_string, {"not installed"}});
      } else if (limits_compile_time && has(Rule::kEngineHang)) {
        report_.dropped.push_back({spec_string,
                                   {text("not compiled within {:.3g} s; raise --budget, or name it with --engine",
                                         kCompileShare * budget_)}});
      } else if (!trial.row.is_timed() || has_errors(trial.row.findings)) {
        drop(trial.row, "it failed");
        if (is_first && !limits_compile_time && !has(Rule::kProviderMissing) && has_time(kTuningShare)) rescue(trial);
      } else if (options_.keeps_precision && !is_full_precision(trial.row)) {
        report_.dropped.push_back({trial.row.spec, {"it computes in " + trial.row.engine.profile.name}});
      } else {
        families_.push_back({trial,
                             trial,
                             {std::from_range, first.spec.options | std::views::keys},
                             is_first && first.repaired_for.empty()});
      }
    }
  }

  // A family is pruned only by one that is far faster and no further from the goal. Lower precision never prunes full
  // precision, since the report names the best in float32 too.
  [[nodiscard]] bool may_still_win(const Family& family) const {
    return std::ranges::none_of(families_, [&](const Family& other) {
      return (is_full_precision(other.best.row) || !is_full_precision(family.best.row)) &&
             goal_.miss_ratio(other.best.row) <= std::max(1.0, goal_.miss_ratio(family.best.row)) &&
             cost(other.best.row) * kPruneRatio < cost(family.best.row);
    });
  }

  void tune(Family& family) {
    const bool has_batch = options_.inputs.path.empty() && why_unbatched_.empty();
    const bool is_compiler = engines::descriptor_of(family.start.row.engine.name).tuning.turn == Turn::kIfTimeAllows;
    for (const Tunable& tunable : tunables_for(family.start.row.engine, goal_, machine_, has_batch)) {
      for (const Point& point : tunable(family.best.point)) {
        if (!has_time(kTuningShare) || !may_still_win(family)) return;
        const auto is_kept = [&](const std::string& key) {
          return point.spec.options.at(key) == family.start.point.spec.options.at(key);
        };
        if (!std::ranges::all_of(family.fixed, is_kept) || point.key() == family.best.point.key()) continue;
        // A batch that would take much of the budget for a few runs is not tried.
        const Row& best = family.best.row;
        if (static_cast<double>(point.batch * point.streams) / figure_of(best, Metric::kThroughput).value >
            2 * kTrialShare * budget_)
          continue;
        Trial trial = attempt(point, is_compiler && options_.engines.empty());
        if (!trial.row.is_timed() || has_errors(trial.row.findings)) continue;
        if (is_better(trial.row, best, kLeastGain)) {
          runners_up_.push_back(std::exchange(family.best, trial));
        } else {
          runners_up_.push_back(std::move(trial));
        }
      }
    }
  }

  // The best of each family, the next best settings, and each engine's defaults.
  std::vector<Trial> finalists() {
    std::vector<Trial> chosen;
    const auto add = [&](const Trial& trial) {
      if (!std::ranges::contains(chosen, trial.point.key(), [](const Trial& each) { return each.point.key(); }))
        chosen.push_back({trial.point, row_for(trial.point)});
    };
    const auto is_slow = [&](const Family& family) {
      return figure_of(family.best.row, Metric::kP50).value > 1e3 * kFinalsShare * budget_ / 50;
    };
    for (const Family& family : families_) {
      if (chosen.empty() || (chosen.size() < kMostFinalists && may_still_win(family) && !is_slow(family))) {
        add(family.best);
      } else {
        report_.dropped.push_back({family.best.row.spec,
                                   {text("{:.2g} times as slow as the best, in a short trial",
                                         cost(family.best.row) / cost(families_[0].best.row))},
                                   family.best.row});
      }
    }
    const size_t leaders = chosen.size();
    std::ranges::stable_sort(runners_up_, [&](const Trial& a, const Trial& b) { return is_better(a.row, b.row); });
    for (const Trial& trial : runners_up_ | std::views::take(is_slow(families_[0]) ? 0 : 2)) add(trial);
    for (const Family& family : families_) {
      const auto is_own = [&](const Trial& each) { return each.point.key() == family.best.point.key(); };
      if (family.is_default && std::ranges::any_of(chosen | std::views::take(leaders), is_own)) add(family.start);
    }
    return chosen;
  }

  void time_finalists() {
    if (families_.empty()) return;
    std::vector<Row> rows;
    for (Trial& trial : finalists()) rows.push_back(std::move(trial.row));
    const double time = std::clamp(kFinalsShare * budget_ / static_cast<double>(rows.size()), 0.3, 20.0);
    bench::measure(rows, {.seconds = time, .rounds = 6, .may_use_caches = true});
    for (const Row& row : rows) {
      if (!row.is_timed() || has_errors(row.findings)) drop(row, "it failed");
    }
    std::erase_if(rows, [](const Row& row) { return !row.is_timed() || has_errors(row.findings); });
    for (const Family& family : families_ | std::views::filter(&Family::is_default)) {
      const auto again = std::ranges::find_if(rows, [&](const Row& row) {
        return row.spec == family.start.row.spec && row.work == family.start.row.work && row.streams == 1;
      });
      report_.defaults.push_back(again != rows.end() ? *again : family.start.row);
    }
    std::ranges::stable_sort(rows, [&](const Row& a, const Row& b) { return is_better(a, b); });
    prefer_fewest_settings(rows);
    // The winner is verified even if the budget is spent.
    std::vector<Row> right;
    for (Row& row : rows) {
      const bool is_needed = !std::ranges::contains(right, Check::kOk, &Row::check) && right.size() < 2;
      if ((is_needed || checker_.has_verdict_for(row) || has_time(1 - kCompileShare)) && !passes_verify(row)) continue;
      right.push_back(std::move(row));
    }
    if (const auto first = std::ranges::find(right, Check::kOk, &Row::check); first != right.end())
      std::rotate(right.begin(), first, first + 1);
    if (!right.empty()) conclude(right);
  }

  // Among the rows that tie with the best, moves the one with the fewest options to the front.
  void prefer_fewest_settings(std::vector<Row>& rows) const {
    for (auto row = rows.begin(); row != rows.end(); ++row) {
      const auto settings = [](const Row& each) { return engines::Spec::parse(each.spec).options.size(); };
      const auto is_worse = [&](Metric metric) { return is_significantly_worse(*row, rows[0], metric); };
      // If all rows miss the goal, their order may rest on noise in p99, so only a significant difference counts.
      const bool is_level =
          goal_.miss_ratio(rows[0]) > 1
              ? std::ranges::none_of(std::array{goal_.metric(), Metric::kP99, Metric::kMemory}, is_worse)
              : !is_better(rows[0], *row, kLeastGain);
      const bool ties =
          row->engine.name == rows[0].engine.name && is_full_precision(*row) == is_full_precision(rows[0]) && is_level;
      if (ties && settings(*row) < settings(rows[0])) std::rotate(rows.begin(), row, row + 1);
    }
  }

  void conclude(std::vector<Row>& rows) {
    Row& best = rows[0];
    report_.meets_goal = goal_.miss_ratio(best) <= 1;
    report_.code = code_for(best);
    const auto full = std::ranges::find_if(rows, is_full_precision);
    for (Row& row : rows) {
      Choice choice{row.spec};
      row.slowdown = cost(row) / cost(best);
      row.ranking = is_significantly_worse(row, best, goal_.metric()) ? bench::Ranking::kSlower : bench::Ranking::kTie;
      if (&row == &best) {
        const auto is_beaten = [&](const Row& other) {
          return &other == &best || is_significantly_worse(other, best, goal_.metric());
        };
        if (std::ranges::all_of(rows, is_beaten)) row.ranking = bench::Ranking::kFastest;
        choice.reasons = reasons_for(best, full != rows.end() ? &*full : nullptr);
      } else {
        choice.reasons.push_back(row.ranking == bench::Ranking::kTie ? "not surely slower than the best"
                                                                     : text("{:.2f} times as slow", row.slowdown));
        if (goal_.miss_ratio(row) > 1) choice.reasons.emplace_back("it misses the goal");
        if (full != rows.end() && &row == &*full && !is_full_precision(best))
          choice.reasons.emplace_back("the best in float32");
      }
      choice.row = row;
      choice.repaired_for = repaired_for(row);
      if (!choice.repaired_for.empty()) {
        choice.reasons.insert(
            choice.reasons.begin(),
            text("on {}, which `assay repair --engine {}` writes; the engine is not right on the model as it is",
                 row.work->path.string(), choice.repaired_for));
      }
      report_.ranked.push_back(std::move(choice));
    }
  }

  [[nodiscard]] std::vector<std::string> reasons_for(const Row& best, const Row* full) const {
    const auto value = [&](Metric metric) { return figure_of(best, metric).value; };
    std::vector<std::string> reasons{text("p50 {:.3g} ms and p99 {:.3g} ms over {}, {} samples a second, {} of memory",
                                          value(Metric::kP50), value(Metric::kP99), counted(best.runs(), "run"),
                                          in_short(value(Metric::kThroughput)), in_short(value(Metric::kMemory), "B"))};
    if (best.work != works_.at({repaired_for(best), 0}) || best.streams_used > 1)
      reasons.push_back(
          text("with batches of {}, and {} at a time", best.work->batch, counted(best.streams_used, "request")));
    if (!why_unbatched_.empty()) reasons.push_back("larger batches were not tried: " + why_unbatched_);
    for (const Row& usual : report_.defaults) {
      if (usual.spec == best.spec && usual.work == best.work) continue;
      const double gain = cost(usual) / cost(best);
      reasons.push_back(gain > kLeastGain ? text("{:.2f} times as fast as {} with its defaults", gain, usual.spec)
                                          : text("no faster than {} with its defaults", usual.spec));
    }
    reasons.push_back(best.check == Check::kOk
                          ? text("every node was verified, as {}", best.engine.profile.name)
                          : "nothing was found wrong, but not all could be judged; see `assay verify`");
    if (quality_ && !is_full_precision(best)) {
      reasons.push_back(text("it computes in {}, with {} on the data; --keep-precision rules that out",
                             best.engine.profile.name, drop_sentence(quality_->of(best).worst())));
    } else if (!is_full_precision(best)) {
      const bool can_tell = full != nullptr && full->work == best.work;
      reasons.push_back(text("it computes in {}{}; --keep-precision rules that out", best.engine.profile.name,
                             can_tell ? text(", which moves the outputs by up to {:.2g}% of their largest",
                                             100 * distance(full->outputs, best.outputs))
                                      : ""));
    }
    return reasons;
  }

  const Options& options_;
  const Model& model_;
  double budget_;
  std::unique_ptr<QualityCheck> quality_;  // if there is data
  Report& report_;
  const Goal& goal_;
  std::string why_unbatched_ = goal_.throughput > 0 ? independence::prove(model_, true).why_not : "";
  Stopwatch stopwatch_;
  bench::Machine machine_;
  bench::Checker checker_{{}};
  // By the engine for which the model is repaired, and by batch.
  std::map<std::pair<std::string, int64_t>, std::shared_ptr<const bench::Workload>> works_;
  std::map<std::string, Model> repaired_;
  std::set<std::string> workarounds_;  // those that were tried
  int rescues_left_ = kMostRescues;
  std::vector<Family> families_;
  std::vector<Trial> runners_up_;  // all that were tried and are no family's best
};

}  // namespace

void search(const Options& options, const Model& model, double budget, Report& report) {
  Search(options, model, budget, report).run();
}

}  // namespace assay::advise
