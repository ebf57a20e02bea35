#include "assay/view/blocks.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <queue>
#include <ranges>
#include <unordered_map>
#include <utility>

#include "assay/base/text.h"

namespace assay::view {
namespace {

constexpr size_t kMostChildren = 400;
constexpr size_t kLargestSection = 160;
constexpr int64_t kFewestGrouped = 8;

using Leaves = std::vector<int>;
using MinHeap = std::priority_queue<int, std::vector<int>, std::greater<>>;

// A leaf or a block, with all that it holds.
struct Part {
  Item item;
  Leaves leaves;
  uint64_t signature = 0;
};

class Builder {
 public:
  Builder(const std::vector<Leaf>& leaves, std::vector<Block>& blocks)
      : leaves_(leaves), blocks_(blocks), places_(leaves.size(), -1) {}

  int add_root() {
    Leaves all(leaves_.size());
    std::ranges::iota(all, 0);
    return block_of({}, group_loose_parts(parts_of(all, 0, "", true), "")).item.index;
  }

 private:
  // For each part, lists the indices of the parts that read from it, once for each use.
  std::vector<Leaves> readers_among(const std::vector<Part>& parts) {
    for (const auto [place, part] : std::views::enumerate(parts)) {
      for (const int leaf : part.leaves) places_[leaf] = static_cast<int>(place);
    }
    std::vector<Leaves> readers(parts.size());
    const auto members = parts | std::views::transform(&Part::leaves) | std::views::join;
    for (const int leaf : members) {
      for (const int source : leaves_[leaf].sources) {
        if (places_[source] >= 0 && places_[source] != places_[leaf]) readers[places_[source]].push_back(places_[leaf]);
      }
    }
    for (const int leaf : members) places_[leaf] = -1;
    return readers;
  }

  // Kahn's algorithm on the scopes at this depth. A scope that is entered again, as a shared ReLU is, never becomes
  // ready as a whole. Then the ready part of the earliest scope is taken as a run of its own.
  std::vector<Leaves> runs_of(const Leaves& members, size_t depth) {
    const int count = static_cast<int>(members.size());
    std::vector<Part> alone;
    for (const int leaf : members) alone.push_back({.leaves = {leaf}});
    const std::vector<Leaves> readers = readers_among(alone);

    std::vector<int> group(count);  // the place of its first member
    std::unordered_map<std::string_view, int> named;
    for (int i = 0; i < count; ++i) {
      const std::vector<Scope>& scopes = leaves_[members[i]].scopes;
      group[i] = depth < scopes.size() ? named.try_emplace(scopes[depth].name, i).first->second : i;
    }
    std::vector<int> waiting(count);
    std::vector<int> group_waiting(count);
    for (int i = 0; i < count; ++i) {
      for (const int reader : readers[i]) {
        ++waiting[reader];
        if (group[reader] != group[i]) ++group_waiting[group[reader]];
      }
    }
    std::vector<MinHeap> ready(count);
    MinHeap whole;
    for (int i = 0; i < count; ++i) {
      if (waiting[i] == 0) ready[group[i]].push(i);
      if (group[i] == i && group_waiting[i] == 0) whole.push(i);
    }

    std::vector<Leaves> runs;
    std::vector<bool> is_taken(count);
    for (int first = 0; first < count;) {
      const int next = whole.empty() ? group[first] : whole.top();
      if (!whole.empty()) whole.pop();
      Leaves& run = runs.emplace_back();
      while (!ready[next].empty()) {
        const int i = ready[next].top();
        ready[next].pop();
        is_taken[i] = true;
        run.push_back(members[i]);
        for (const int reader : readers[i]) {
          if (--waiting[reader] == 0) ready[group[reader]].push(reader);
          if (group[reader] != next && --group_waiting[group[reader]] == 0) whole.push(group[reader]);
        }
      }
      while (first < count && is_taken[first]) ++first;
    }
    return runs;
  }

  // A scope gets no block if it would hold only one visible child, or the whole graph. A function's call always gets
  // one.
  std::vector<Part> parts_of(const Leaves& members, size_t depth, const std::string& path, bool is_all) {
    const auto counts = [&](int leaf) { return !leaves_[leaf].op.empty(); };
    const auto counted_members = std::ranges::count_if(members, counts);
    std::vector<Part> parts;
    for (const Leaves& run : runs_of(members, depth)) {
      const Leaf& first = leaves_[run.at(0)];
      if (depth >= first.scopes.size()) {
        parts.push_back({{false, first.node},
                         run,
                         first.op.empty() ? 0 : std::hash<std::string>{}(text("{} {}", first.op, first.parameters))});
        continue;
      }
      const Scope& scope = first.scopes[depth];
      const std::string own_path = path.empty() ? scope.name : text("{}.{}", path, scope.name);
      const bool is_everything =
          is_all && scope.call == nullptr && std::ranges::count_if(run, counts) == counted_members;
      std::vector<Part> children = parts_of(run, depth + 1, own_path, is_everything);
      const auto shown = std::ranges::count_if(children, [](const Part& child) { return child.signature != 0; });
      const bool is_index = depth > 0 && parse_unsigned(scope.name);
      const std::string name = is_index ? text("{}.{}", first.scopes[depth - 1].name, scope.name) : scope.name;
      if (!is_everything && (shown > 1 || scope.call != nullptr)) {
        parts.push_back(block_of({.name = name, .kind = scope.kind, .path = own_path, .call = scope.call},
                                 group_loose_parts(std::move(children), own_path)));
        continue;
      }
      for (const Part& child : children) {
        if (!child.item.is_block || is_everything) continue;
        Block& inner = blocks_[child.item.index];
        if (!inner.name.starts_with(scope.name + ".") && inner.call == nullptr)
          inner.name = text("{}.{}", name, inner.name);
      }
      parts.append_range(std::views::as_rvalue(children));
    }
    return parts;
  }

  // Where most nodes are in blocks, a large connected set of loose nodes, such as those that prepare a mask, gets a
  // block too. Its nodes must have equally many blocks after them, so that no path leaves the set and comes back.
  std::vector<Part> group_loose_parts(std::vector<Part> parts, const std::string& path) {
    size_t loose = 0;
    size_t held = 0;
    for (const Part& part : parts) (part.item.is_block ? held : loose) += part.leaves.size();
    if (parts.size() > kMostChildren || held < 3 * loose || std::cmp_less(loose, kFewestGrouped)) return parts;
    const std::vector<Leaves> readers = readers_among(parts);
    std::vector<int> after(parts.size());
    std::vector<size_t> group(parts.size());  // the place of its last member
    std::ranges::iota(group, 0);
    for (size_t i = parts.size(); i-- > 0;) {
      for (const int reader : readers[i])
        after[i] = std::max(after[i], after[reader] + (parts[reader].item.is_block ? 1 : 0));
      for (const int reader : readers[i]) {
        if (parts[i].item.is_block || parts[reader].item.is_block || after[reader] != after[i]) continue;
        const auto [earlier, later] = std::minmax({group[i], group[reader]});
        std::ranges::replace(group, earlier, later);
      }
    }
    std::map<size_t, std::vector<Part>> groups;
    for (size_t i = 0; i < parts.size(); ++i) groups[group[i]].push_back(std::move(parts[i]));
    parts.clear();
    for (std::vector<Part>& members : groups | std::views::values) {
      if (std::ranges::count_if(members, [](const Part& part) { return part.signature != 0; }) < kFewestGrouped) {
        parts.append_range(std::views::as_rvalue(members));
        continue;
      }
      std::vector<std::string> inputs;
      for (const Part& member : members) {
        const Leaf& leaf = leaves_[member.leaves[0]];
        if (!leaf.input.empty() && !leaf.op.empty() && !std::ranges::contains(inputs, leaf.input))
          inputs.push_back(leaf.input);
      }
      const std::string name = inputs.empty() ? "other nodes" : "from " + abridge(inputs);
      parts.push_back(
          block_of({.name = name, .path = path.empty() ? name : text("{}, {}", path, name)}, std::move(members)));
    }
    return parts;
  }

  // Cuts where the fewest tensors cross. Among such places it takes one after the same operators as the last cut, so
  // that the sections of a regular model come out alike.
  std::vector<Part> sections_of(const std::vector<Part>& parts, const std::string& path) {
    std::vector<int> crossing(parts.size() + 1);  // before each part
    for (const auto [i, readers] : std::views::enumerate(readers_among(parts))) {
      if (readers.empty()) continue;
      ++crossing[i + 1];
      --crossing[std::ranges::max(readers) + 1];
    }
    std::partial_sum(crossing.begin(), crossing.end(), crossing.begin());

    const size_t wanted = std::min(kLargestSection, static_cast<size_t>(2 * std::sqrt(parts.size())));
    std::vector<Part> sections;
    for (size_t begin = 0, leaves = 0; begin < parts.size();) {
      const auto cost = [&](size_t cut) {
        const bool is_alike = begin > 0 && parts[cut - 1].signature == parts[begin - 1].signature &&
                              parts[cut].signature == parts[begin].signature;
        return std::tuple(crossing[cut], !is_alike, std::max(cut - begin, wanted) - std::min(cut - begin, wanted));
      };
      const size_t last = begin + (wanted * 3 / 2);
      const size_t end = last + 1 >= parts.size()
                             ? parts.size()
                             : std::ranges::min(std::views::iota(begin + (wanted / 2), last), {}, cost);
      Part section = block_of({}, std::vector(std::from_range, std::span(parts).subspan(begin, end - begin)));
      Block& block = blocks_[section.item.index];
      block.name = text("nodes {}–{}", leaves + 1, leaves + section.leaves.size());
      block.path = path.empty() ? block.name : text("{}, {}", path, block.name);
      leaves += section.leaves.size();
      sections.push_back(std::move(section));
      begin = end;
    }
    return sections;
  }

  Part block_of(Block block, std::vector<Part> parts) {
    while (parts.size() > kMostChildren) parts = sections_of(parts, block.path);
    Part whole;
    std::map<uint64_t, int> copies;
    for (const Part& part : parts) {
      block.children.push_back(part.item);
      whole.leaves.append_range(part.leaves);
      whole.signature += part.signature;
      if (part.item.is_block) blocks_[part.item.index].copy = ++copies[part.signature];
    }
    for (const Part& part : parts) {
      if (part.item.is_block) blocks_[part.item.index].copies = copies[part.signature];
    }
    whole.item = {true, static_cast<int>(blocks_.size())};
    blocks_.push_back(std::move(block));
    return whole;
  }

  const std::vector<Leaf>& leaves_;
  std::vector<Block>& blocks_;
  std::vector<int> places_;  // -1 outside readers_among()
};

}  // namespace

int add_blocks(const std::vector<Leaf>& leaves, std::vector<Block>& blocks) {
  return Builder(leaves, blocks).add_root();
}

}  // namespace assay::view
