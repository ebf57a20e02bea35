#pragma once

#include <optional>
#include <string>

#include "assay/base/files.h"

// What assay wrote at a place that the user did not name file by file. A hidden record in each such folder has the
// digest of each file, so a later call can tell its own work from what the user added or changed.
namespace assay {

// Adds a file that has just been written to the record beside it.
void record_own_file(const Path& path);

// Whether nothing is there, or a file that assay wrote, that is unchanged, and that this call does not read.
bool is_free_or_own(const Path& path);

// A free name for a file in `folder`, made from untrusted text. The file is claimed, and will be recorded.
Path fresh_own_file(const Path& folder, std::string_view name, std::string_view ending, TakenNames& taken);

// A folder of results, such as a package. It replaces an earlier one of its kind, if that holds only unchanged files of
// assay's own. Hidden files at its top, such as .git, are left where they are.
class OutputFolder {
 public:
  enum class Kind : uint8_t { kReproducer, kPackage, kGoldenVectors };

  // Throws if the place is taken.
  OutputFolder(const Path& path, Kind kind);

  // Where a file of the folder is to be written meanwhile. Its parent exists.
  [[nodiscard]] Path place_of(const Path& name) const { return draft_.place_of(name); }
  void commit();

  static bool can_replace(const Path& path, Kind kind);
  static void require_replaceable(const Path& path, Kind kind);

  // Removes one that can be replaced.
  static void remove(const Path& path, Kind kind);

 private:
  Path path_;
  Kind kind_;
  AtomicFolder draft_;
};

}  // namespace assay
