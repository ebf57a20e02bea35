#include "assay/engines/value_matching.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "assay/base/parallel.h"
#include "assay/base/progress.h"
#include "assay/interp/reference.h"
#include "assay/ir/cut_out.h"
#include "assay/ir/downstream.h"

namespace assay::engines {
namespace {

// Below this distance two tensors are the same but for the rounding of float32.
constexpr double kSameButForRounding = 1e-4;

// The second best must be so many times further off than the best, unless the two are equal to this share.
constexpr double kMargin = 1.5;
constexpr double kShareOfTwins = 0.02;

// A distance this many times the usual one is a fault, or a tensor that the model does not have.
constexpr double kJump = 3;

// A tensor that is nearer than this does not come from one that is like nothing.
constexpr double kLeastTraceOfWreck = 0.02;

// Each round is a run of the reference, and each guess a run of a few nodes.
constexpr int kMostRounds = 32;
constexpr size_t kMostGuesses = 64;
constexpr size_t kNodesOfGuess = 16;
constexpr size_t kNodesAfterGuess = 16;

struct Pair {
  const Value* value = nullptr;
  size_t position = 0;  // of its node
  Match match;

  [[nodiscard]] double distance() const { return match.reading.distance; }
  [[nodiscard]] bool is_beyond_chance() const {
    return distance() < distance_beyond_chance(count_of(match.type.dims().value_or(Dims())));
  }
};

// The tensors from which the reference goes on, with their candidates.
using Anchors = std::unordered_map<const Value*, size_t>;

// What one run of the reference shows.
struct Survey {
  std::unordered_map<const Value*, Pair> anchored;
  std::vector<std::vector<Pair>> options;  // for each candidate that is no anchor, the best first
};

// The nodes from `begin` to `end`, with the values that are alive before them.
struct Stretch {
  size_t begin = 0, end = SIZE_MAX;
  std::optional<interp::Frame> frame;
};

class Matcher {
 public:
  Matcher(const Model& model, const TensorMap& feeds, const std::vector<Candidate>& candidates)
      : model_(model), feeds_(feeds), candidates_(candidates) {
    for (const auto [index, candidate] : std::views::enumerate(candidates)) {
      if (candidate.value != nullptr) anchors_[candidate.value] = index;
    }
  }

  Matches run() {
    const Progress progress("matching tensors by their values");
    Survey seen = survey(anchors_);
    for (int round = 0; round < kMostRounds && accept_some(seen); ++round) seen = survey(anchors_);
    while (fill_in_before_fault(seen)) seen = survey(anchors_);
    Matches matches;
    const std::set taken(std::from_range, anchors_ | std::views::values);
    for (const auto& [value, pair] : seen.anchored) matches.found[value] = pair.match;
    for (const auto [index, options] : std::views::enumerate(seen.options)) {
      if (std::string doubt = doubt_about(index, options, seen); !doubt.empty()) matches.doubts[index] = doubt;
      if (!taken.contains(index) && front_of(options, seen).empty()) doubt_outputs(index, seen, matches);
    }
    return matches;
  }

 private:
  // Where no form fits, it is taken to be that of the last tensor of that rank which did.
  [[nodiscard]] const Reading& likeliest(const std::vector<Reading>& readings, const Fingerprint& print) const {
    const auto usual = usual_forms_.find(print.dims.size());
    if (usual == usual_forms_.end() || readings[0].distance < distance_beyond_chance(count_of(print.dims)))
      return readings[0];
    const auto alike = std::ranges::find_if(readings, [&](const Reading& each) {
      return each.form.layout == usual->second.layout && each.form.dtype == usual->second.dtype;
    });
    return alike != readings.end() ? *alike : readings[0];
  }

  [[nodiscard]] std::optional<Reading> reading_of_anchor(const Candidate& candidate, const Fingerprint& print) const {
    const std::vector<Reading> readings = candidate.saved.readings_as(print);
    if (readings.empty()) return std::nullopt;
    if (candidate.value == nullptr) return likeliest(readings, print);
    const auto plain = std::ranges::find_if(readings, [&](const Reading& each) { return !each.form.is_arranged(); });
    // Only a few forms compete here, and not all tensors, so a looser fit will do.
    const double chance = 1.1 * distance_beyond_chance(count_of(print.dims));
    const bool is_likely = readings[0].distance < chance;
    const bool is_plain_enough = plain != readings.end() && plain->distance < std::clamp(kMargin * readings[0].distance,
                                                                                         kSameButForRounding, chance);
    if (plain != readings.end() && (is_plain_enough || (!is_likely && plain->distance < kPlainDistance))) return *plain;
    return is_likely ? std::optional(readings[0]) : std::nullopt;
  }

  [[nodiscard]] Survey survey(const Anchors& anchors) const {
    Stretch all;
    return survey(anchors, all);
  }

  // The stretch is left with the values that are alive after it.
  [[nodiscard]] Survey survey(const Anchors& anchors, Stretch& stretch) const {
    Survey seen{.options = std::vector<std::vector<Pair>>(candidates_.size())};
    std::vector<size_t> open(std::from_range, std::views::iota(size_t{0}, candidates_.size()));
    const std::set taken(std::from_range, anchors | std::views::values);
    std::erase_if(open, [&](size_t index) { return taken.contains(index); });

    const auto see = [&](const Value& value, size_t position, Estimate& own) {
      if (!own.values.is_array() || !is_numeric(own.dtype) || own.values.size() == 0) return;
      const Fingerprint print(own.dtype, own.values);
      const Type type = Type::tensor(own.dtype, shape_of(own.dims()));
      parallel_for(std::ssize(open), 8, [&](int64_t begin, int64_t end) {
        for (const size_t index : std::span(open).subspan(begin, end - begin)) {
          const std::vector<Reading> readings = candidates_[index].saved.readings_as(print);
          if (!readings.empty())
            seen.options[index].push_back({&value, position, {index, likeliest(readings, print), type}});
        }
      });
      const auto anchor = anchors.find(&value);
      if (anchor == anchors.end()) return;
      const Candidate& candidate = candidates_[anchor->second];
      const std::optional<Reading> reading = reading_of_anchor(candidate, print);
      if (reading) seen.anchored[&value] = {&value, position, {anchor->second, *reading, type}};
      const Tensor tensor =
          candidate.saved.read(reading ? reading->form : StorageLayout{.dtype = own.dtype}, type).tensor;
      if (tensor && Type::of(tensor) == type) own = Estimate(tensor);
    };

    if (!stretch.frame) {
      stretch.frame.emplace(*model_.graph, feeds_);
      for (const Value* input : model_.graph->required_inputs()) {
        Estimate own = stretch.frame->get(*input);
        see(*input, 0, own);
        stretch.frame->set(*input, std::move(own));
      }
    }
    for (size_t at = stretch.begin; at < std::min(stretch.end, model_.graph->nodes().size()); ++at) {
      const Node& node = *model_.graph->nodes()[at];
      std::vector<Estimate> outputs = interp::evaluate_if_possible(node, *stretch.frame, model_, feeds_);
      for (auto [value, own] : std::views::zip(node.outputs(), outputs)) {
        if (value != nullptr && !is_constant(*value)) see(*value, at + 1, own);
      }
      stretch.frame->finish(node, std::move(outputs));
    }
    for (std::vector<Pair>& options : seen.options) std::ranges::stable_sort(options, {}, &Pair::distance);
    return seen;
  }

  static bool are_as_near(const Pair& best, const Pair& other) {
    return other.distance() - best.distance() <= kShareOfTwins * best.distance() + 1e-7;
  }

  // Whether the tensors are equal, so that it does not matter which of them a candidate is.
  static bool are_twins(const std::vector<Pair>& front) {
    const Reading& best = front[0].match.reading;
    return std::ranges::all_of(front, [&](const Pair& each) {
      const Reading& own = each.match.reading;
      return are_as_near(front[0], each) && (!own.has_fitted_scale || !best.has_fitted_scale ||
                                             (std::abs(own.form.scale[0] / best.form.scale[0] - 1) < kShareOfTwins &&
                                              own.form.zero_point == best.form.zero_point));
    });
  }

  // The options that are about as good as the best, but for tensors that another candidate fits clearly better.
  static std::vector<Pair> front_of(const std::vector<Pair>& options, const Survey& seen) {
    std::vector<Pair> front;
    for (const Pair& each : options) {
      if (!options[0].is_beyond_chance() || each.distance() > kMargin * options[0].distance() + 1e-7) break;
      const auto rival = seen.anchored.find(each.value);
      if (rival == seen.anchored.end() || kMargin * rival->second.distance() >= each.distance()) front.push_back(each);
    }
    // With some scale, integers fit a tensor as well as any multiple of it plus a number. A range from zero up is the
    // mark of the one that has no negative values, such as a HardSigmoid's.
    const auto starts_at_zero = [](const Pair& each) {
      const Reading& reading = each.match.reading;
      return reading.has_fitted_scale && std::abs(reading.form.zero_point[0] - lowest_of(reading.form.dtype)) <= 2;
    };
    if (!front.empty() && are_as_near(front[0], front.back()) && std::ranges::any_of(front, starts_at_zero))
      std::erase_if(front, std::not_fn(starts_at_zero));
    return front;
  }

  // In the order of the graph, each candidate with the one tensor that it is most like.
  [[nodiscard]] std::vector<Pair> clear_pairs(const Survey& seen) const {
    std::vector<std::vector<Pair>> fronts;
    for (const std::vector<Pair>& options : seen.options) {
      std::vector<Pair> front = front_of(options, seen);
      if (!front.empty() && are_twins(front)) fronts.push_back(std::move(front));
    }
    std::ranges::stable_sort(fronts, {}, [](const std::vector<Pair>& front) { return front[0].distance(); });
    std::vector<Pair> pairs;
    std::set<const Value*> taken(std::from_range, anchors_ | std::views::keys);
    for (std::vector<Pair>& twins : fronts) {
      std::erase_if(twins, [&](const Pair& each) {
        return taken.contains(each.value) || refused_.contains({each.match.candidate, each.value});
      });
      if (twins.empty()) continue;
      // Of equal tensors, such as those around a Reshape, a later one would claim more nodes than the dump shows.
      pairs.push_back(std::ranges::min(twins, {}, [&](const Pair& each) {
        return std::tuple(!std::ranges::contains(model_.graph->outputs, each.value),
                          !candidates_[each.match.candidate].saved.has_dims(each.match.type.dims().value_or(Dims())),
                          each.position);
      }));
      taken.insert(pairs.back().value);
    }
    std::ranges::sort(pairs, {}, &Pair::position);
    return pairs;
  }

  // The largest distance among the nearest tensors after `start` that have one. None if no such tensor follows.
  static std::optional<double> distance_after(const Value& start, const Survey& seen, const std::vector<Pair>& pairs) {
    std::unordered_map<const Value*, double> distances;
    for (const auto& [value, pair] : seen.anchored) distances[value] = pair.distance();
    for (const Pair& pair : pairs) distances.emplace(pair.value, pair.distance());
    std::optional<double> largest;
    std::set<const Value*> visited;
    for (std::vector<const Value*> next{&start}; !next.empty();) {
      const Value* value = next.back();
      next.pop_back();
      for (const Use& use : value->uses()) {
        for (const Value* output : use.node->outputs()) {
          if (output == nullptr || !visited.insert(output).second) continue;
          const auto found = distances.find(output);
          if (found == distances.end()) next.push_back(output);
          if (found != distances.end()) largest = std::max(largest.value_or(0), found->second);
        }
      }
    }
    return largest;
  }

  [[nodiscard]] Survey survey_with(const Pair& pair, Stretch stretch = {}) const {
    Anchors anchors = anchors_;
    anchors[pair.value] = pair.match.candidate;
    return survey(anchors, stretch);
  }

  // A fault leaves its mark on what follows. A tensor of the engine's own, such as a product before its bias, does not.
  [[nodiscard]] bool is_look_alike(const Pair& pair, const Survey& seen, const std::vector<Pair>& pairs) const {
    const std::optional<double> after = distance_after(*pair.value, seen, pairs);
    if (!after || kJump * *after >= pair.distance()) return false;
    if (*after < kSameButForRounding / 10 && pair.distance() > 100 * kSameButForRounding) return true;
    const Survey other = survey_with(pair);
    return kMargin * distance_after(*pair.value, other, clear_pairs(other)).value_or(INFINITY) > *after;
  }

  void accept(const Pair& pair) {
    anchors_[pair.value] = pair.match.candidate;
    const Dims dims = pair.match.type.dims().value_or(Dims());
    if (pair.is_beyond_chance() && std::ssize(without_ones(dims)) + 1 >= std::ssize(dims))
      usual_forms_[dims.size()] = pair.match.reading.form;
  }

  static double usual_distance(const Survey& seen) {
    std::vector<double> distances(std::from_range,
                                  seen.anchored | std::views::values | std::views::transform(&Pair::distance));
    std::ranges::sort(distances);
    return distances.empty() ? kPlainDistance / kJump : distances[(distances.size() - 1) / 2];
  }

  // Goes as far as the first jump. What follows that is matched in the next round, when the reference has gone on from
  // the faulty tensor.
  bool accept_some(const Survey& seen) {
    const std::vector<Pair> pairs = clear_pairs(seen);
    const size_t before = anchors_.size();
    double usual = usual_distance(seen);
    bool has_usual = !seen.anchored.empty();
    bool has_jumped = false;
    for (const Pair& pair : pairs) {
      const bool is_same = pair.distance() < kSameButForRounding;
      if (!is_same && has_jumped) continue;
      if (!is_same && is_look_alike(pair, seen, pairs)) {
        refused_.emplace(pair.match.candidate, pair.value);
        continue;
      }
      has_jumped |= !is_same && pair.distance() > kJump * usual;
      // The anchors of this round may yet explain the jump.
      const auto follows_a_wreck = [&] {
        return pair.distance() > kLeastTraceOfWreck && guess_before(pair.position, seen, usual);
      };
      if (has_jumped && !is_same && (anchors_.size() > before || follows_a_wreck())) continue;
      accept(pair);
      usual = std::exchange(has_usual, true) ? std::max(usual, pair.distance()) : pair.distance();
    }
    return anchors_.size() > before || guess_before(SIZE_MAX, seen, usual);
  }

  // What is computed from the value by way of a weight. A Relu would follow from it wherever in the model it lay.
  [[nodiscard]] std::unordered_set<const Value*> past_weights(const Value& start) const {
    const auto after =
        values_after(*model_.graph, [&](const Node& node) { return std::ranges::contains(node.inputs(), &start); });
    const auto is_weight = [](const Value* value) {
      const Tensor* constant = value->constant();
      return constant != nullptr && is_float(constant->dtype()) && constant->size() > 1;
    };
    return values_after(*model_.graph, [&](const Node& node) {
      return !node.outputs().empty() && after.contains(node.outputs()[0]) &&
             std::ranges::any_of(node.dependencies(), is_weight);
    });
  }

  // The places before `position` at which a candidate that is like no tensor could lie: those near the last anchor
  // whose values no anchor has confirmed. The nearest fit comes first.
  [[nodiscard]] std::vector<Pair> guesses_before(size_t position, const Survey& seen) const {
    size_t last = 0;
    for (const Pair& pair : seen.anchored | std::views::values)
      last = std::max(last, pair.position < position ? pair.position : 0);
    const std::vector anchored(std::from_range, seen.anchored | std::views::keys);
    const std::set settled(std::from_range, nodes_behind(anchored, [](const Value&) { return false; }));
    const auto is_possible = [&](const Pair& each) {
      const auto usual = usual_forms_.find(each.match.type.shape->size());
      return each.position > 0 && each.position < position && each.position <= last + kNodesOfGuess &&
             each.position + kNodesOfGuess > last && !settled.contains(each.value->producer()) &&
             (usual == usual_forms_.end() || usual->second.dtype == each.match.reading.form.dtype);
    };
    std::vector<Pair> guesses;
    for (const std::vector<Pair>& options : seen.options) {
      if (!options.empty() && options[0].distance() >= kPlainDistance)
        std::ranges::copy_if(options, std::back_inserter(guesses), is_possible);
    }
    std::ranges::stable_sort(guesses, {}, &Pair::distance);
    guesses.resize(std::min(guesses.size(), kMostGuesses));
    return guesses;
  }

  // A tensor that a fault has wrecked is like none. It is known by the next ones, which follow from it.
  bool guess_before(size_t position, const Survey& seen, double usual) {
    std::vector<Pair> guesses = guesses_before(position, seen);
    if (guesses.empty()) return false;
    std::ranges::stable_sort(guesses, {}, &Pair::position);
    Stretch start{.end = guesses[0].position - 1};
    std::ignore = survey(anchors_, start);
    const auto is_confirmed = [&](const Pair& guess) {
      const std::unordered_set<const Value*> telling = past_weights(*guess.value);
      const auto is_explained = [&](const Pair& next) {
        const std::vector<Pair>& earlier = seen.options[next.match.candidate];
        return telling.contains(next.value) && next.distance() < std::max(kJump * usual, kSameButForRounding) &&
               (earlier.empty() || kJump * std::max(next.distance(), kSameButForRounding) < earlier[0].distance());
      };
      const Stretch ahead{start.end, guess.position + kNodesAfterGuess, start.frame};
      return std::ranges::any_of(clear_pairs(survey_with(guess, ahead)), is_explained);
    };
    const auto found = std::ranges::find_if(guesses, is_confirmed);
    if (found == guesses.end()) return false;

    // A guess at the tensor before a Relu explains as much as the right one, so the candidate takes its last place.
    Pair best = *found;
    std::vector<Pair> places = seen.options[best.match.candidate];
    std::ranges::sort(places, {}, &Pair::position);
    for (const Pair& place : places) {
      if (place.position > best.position && !anchors_.contains(place.value) &&
          std::ranges::contains(place.value->producer()->inputs(), best.value) && is_confirmed(place))
        best = place;
    }
    accept(best);
    return true;
  }

  // A wrecked tensor is also known by a faulty anchor that follows from it, if only through a Relu.
  bool fill_in_before_fault(const Survey& seen) {
    for (const Value* fault :
         model_.graph->values() | std::views::transform([](const auto& each) { return each.get(); })) {
      const auto found = seen.anchored.find(fault);
      if (found == seen.anchored.end() || found->second.distance() < kPlainDistance || fault->producer() == nullptr)
        continue;
      const Pair& anchor = found->second;
      for (const std::vector<Pair>& options : seen.options) {
        const auto is_copy = [&](const Pair& each) {
          return each.value == fault && each.distance() == anchor.distance();
        };
        if (std::ranges::any_of(options, is_copy)) continue;
        for (const Pair& guess : options) {
          if (anchors_.contains(guess.value) || !std::ranges::contains(fault->producer()->inputs(), guess.value))
            continue;
          const Survey other = survey_with(guess, {.end = anchor.position});
          if (!other.anchored.contains(fault) || other.anchored.at(fault).distance() > kLeastTraceOfWreck) continue;
          accept(guess);
          return true;
        }
      }
    }
    return false;
  }

  // No later tensor confirms an output. A candidate of its size that is like nothing may be the real one, and wrecked.
  void doubt_outputs(size_t stray, const Survey& seen, Matches& matches) const {
    const double plain = std::max(kSameButForRounding, kJump * usual_distance(seen));
    for (const Value* output : model_.graph->outputs) {
      const auto anchor = anchors_.find(output);
      if (!seen.anchored.contains(output) || seen.anchored.at(output).distance() > plain) continue;
      const Candidate& chosen = candidates_[anchor->second];
      if (chosen.value != nullptr || chosen.saved.bytes() != candidates_[stray].saved.bytes()) continue;
      matches.found.erase(output);
      matches.doubts[stray] = text("is like no tensor, and has the size of the output \"{}\"", output->name);
      matches.doubts[anchor->second] = text("is like the output \"{}\", but may be an earlier tensor", output->name);
    }
  }

  [[nodiscard]] std::string doubt_about(size_t index, const std::vector<Pair>& options, const Survey& seen) const {
    const std::vector<Pair> front = front_of(options, seen);
    if (front.empty()) return {};
    const std::string like = text("is {:.2g}% from \"{}\"", 100 * front[0].distance(), front[0].value->name);
    if (refused_.contains({index, front[0].value})) return like + ", but the tensors after that do not follow from it";
    if (are_twins(front)) return {};  // It is a copy of one that was matched.
    return text("{}, and {:.2g}% from \"{}\"", like, 100 * front.back().distance(), front.back().value->name);
  }

  const Model& model_;
  const TensorMap& feeds_;
  const std::vector<Candidate>& candidates_;
  Anchors anchors_;
  std::map<size_t, StorageLayout> usual_forms_;  // by rank
  std::set<std::pair<size_t, const Value*>> refused_;
};

}  // namespace

Matches match_by_values(const Model& model, const TensorMap& feeds, const std::vector<Candidate>& candidates) {
  return Matcher(model, feeds, candidates).run();
}

}  // namespace assay::engines
