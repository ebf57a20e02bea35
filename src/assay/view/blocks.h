#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "assay/ir/graph.h"

// Gathers a graph's nodes into nested blocks. No path leaves a block and comes back into it, so any block can be drawn
// as one box.
namespace assay::view {

// A module, or a call of a function.
struct Scope {
  std::string name;  // "attention"
  std::string kind;  // its class, or the function
  const Node* call = nullptr;
};

struct Leaf {
  int node = 0;
  std::vector<Scope> scopes;  // the outermost first
  std::vector<int> sources;   // the earlier leaves that it reads from
  std::string op;             // empty for shape arithmetic, which is hidden at first
  int64_t parameters = 0;     // single numbers aside
  std::string input;          // one of the graph's that it reads
};

struct Item {
  bool is_block = false;
  int index = 0;
};

struct Block {
  std::string name, kind;
  std::string path;
  const Node* call = nullptr;
  std::vector<Item> children;
  int copy = 0, copies = 0;  // among its siblings with the same operators and as many parameters
};

// Gives the index of the root. A block with more children than can be laid out at once is cut into sections.
int add_blocks(const std::vector<Leaf>& leaves, std::vector<Block>& blocks);

}  // namespace assay::view
