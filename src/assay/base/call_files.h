#pragma once

#include <optional>
#include <string>

#include "assay/base/bytes.h"

// The files that this call of the program reads, and those that it will write. No file may be both, under any name or
// through any link. Whichever of the two is noted second throws, so the order does not matter.
namespace assay {

// Bytes::map() does this for each file. It is for those that are read later, or by another process.
void note_input(const Path& path);

bool is_input(const Path& path);

// A file that the call will write. io/outputs.h has the checks that go with each kind.
struct Claim {
  std::string flag;  // with which the user can choose another place

  bool is_update = false;      // The call reads the file, and writes it back changed.
  bool is_recorded = false;    // The user did not name it, so a later call must know that it is assay's.
  bool replaces_link = false;  // If the path is a link, what that points to is left as it is.
  Path permissions_from;       // A new file is open to the same people as this one.
};

// Throws if the file is an input, or is claimed already.
void note_output(const Path& path, const Claim& claim);

std::optional<Claim> claim_on(const Path& path);

// Throws if the file is an input that was not claimed as an update.
void require_not_input(const Path& path);

// While one exists, the files that this thread maps are only being looked at, and are not noted as inputs.
class Peek {
 public:
  Peek();
  Peek(const Peek&) = delete;
  Peek& operator=(const Peek&) = delete;
  ~Peek();
};

}  // namespace assay
