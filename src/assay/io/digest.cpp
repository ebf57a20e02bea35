#include "assay/io/digest.h"

#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "assay/base/error.h"
#include "assay/base/pages.h"
#include "assay/base/parallel.h"
#include "assay/io/model_file.h"

namespace assay::io {
namespace {

std::string short_hash(std::string_view bytes) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  ::SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest.data());
  std::string hex;
  for (const unsigned char byte : digest | std::views::take(8)) hex += text("{:02x}", byte);
  return hex;
}

// Spells a model out in words, and collects its tensors.
struct Spelling {
  std::string words;
  std::vector<const StoredTensor*> tensors;

  template <class T>
  void add(const T& item) {
    if constexpr (std::is_same_v<T, std::string>) {
      words += text("{}:{}", item.size(), item);
    } else if constexpr (std::is_arithmetic_v<T>) {
      words += text("{},", item);
    } else if constexpr (std::is_same_v<T, StoredTensor>) {
      add(static_cast<int>(item.tensor.dtype()));
      add(item.tensor.dims());
      if (item.tensor.dtype() != DType::kString) return tensors.push_back(&item);
      for (int64_t i = 0; i < item.tensor.size(); ++i) add(item.tensor.string_at(i));
    } else if constexpr (std::is_same_v<T, std::shared_ptr<Graph>>) {
      add_graph(*item);
    } else if constexpr (std::is_pointer_v<T>) {
      add(item != nullptr ? item->name : std::string());
    } else if constexpr (std::is_same_v<T, Opset>) {
      add(std::string(canonical_domain(item.domain)));
      add(item.version);
    } else if constexpr (std::ranges::range<T>) {
      add(std::ranges::size(item));
      for (const auto& each : item) add(each);
    }
  }

  void add_graph(const Graph& graph) {
    add(graph.inputs);
    add(graph.outputs);
    add(graph.weights);
    for (const Value* weight : graph.weights) add(weight->weight);
    // Sorting the nodes of a model leaves its digest as it is.
    std::vector<const Node*> nodes(std::from_range, graph.nodes());
    std::ranges::stable_sort(nodes, {}, &Node::label);
    for (const Node* node : nodes) {
      add(node->name);
      add(node->op_name());
      add(node->inputs());
      add(node->outputs());
      for (const Attribute& attribute : node->attributes) {
        add(attribute.name);
        std::visit([&](const auto& content) { add(content); }, attribute.content);
      }
    }
  }
};

}  // namespace

std::string digest_of(const Model& model) {
  Spelling spelling;
  spelling.add(model.opsets);
  spelling.add(model.graph);
  for (const Function& function : model.functions) spelling.add(function.body);
  std::string graphs = short_hash(spelling.words) + "-";
  if (std::ranges::any_of(spelling.tensors, &StoredTensor::is_missing)) return graphs;
  std::vector<std::string> hashes(spelling.tensors.size());
  parallel_for(std::ssize(hashes), 1, [&](int64_t index, int64_t) {
    const Bytes& bytes = spelling.tensors[index]->tensor.bytes();
    hashes[index] = short_hash(bytes.view());
    release_pages(bytes);
  });
  return graphs + short_hash(join(hashes, ""));
}

std::string digest_of_file(const Path& path) {
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) return {};
  try {
    Absences absences;
    return digest_of(load_model(path, &absences));
  } catch (const Error&) {
    return {};
  }
}

bool may_be_same_model(std::string_view digest, std::string_view other) {
  return digest.starts_with(other) || other.starts_with(digest);
}

}  // namespace assay::io
