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

// A node, with what is needed to place it in a block.
struct Leaf {
  int node = 0;
  std::vector<Scope> scopes;  // the outermost first
  std::vector<int> sources;   // the earlier leaves that it reads from
  std::string op;             // empty for shape arithmetic, which is hidden at first
  int64_t parameters = 0;     // not counting scalars
  std::string input;          // the name of a graph input that it reads, if any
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
  // It is number `copy`, from 1, of `copies` siblings that have the same operators and equally many parameters.
  int copy = 0, copies = 0;
};

// Gives the index of the root. A block with more children than can be laid out at once is cut into sections.
int add_blocks(const std::vector<Leaf>& leaves, std::vector<Block>& blocks);

}  // namespace assay::view
