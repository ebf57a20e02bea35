#include "assay/engines/dump_writer.h"

#include <algorithm>
#include <ranges>

#include "assay/base/error.h"
#include "assay/io/raw_file.h"

namespace assay::engines {
DumpWriter::DumpWriter(Path path, const std::string& format, Mapping mapping)
    : path_(std::move(path)), ending_("." + (format.empty() ? "npy" : format)), given_(std::move(mapping)) {
  choice_among("--format", ending_.substr(1), {"npy", "bin"});
  if (io::is_tensor_file(path_)) {
    if (!format.empty()) bad_input("--format is for a folder, and {} is a file", path_.string());
    io::require_savable(path_, 2);
    return;
  }
  folder_.emplace(path_, OutputFolder::Kind::kGoldenVectors);
  for (const StorageLayout& form : given_.tensors | std::views::values)
    taken_.emplace(lowercase(Path(form.file).stem().string()), 1);
}

void DumpWriter::add(const std::string& name, const Tensor& tensor) {
  if (!tensor.is_array()) return;
  within(text("the tensor \"{}\"", name), [&] {
    const StorageLayout form = given_.form_of(name, Type::of(tensor));
    const Tensor stored = is_numeric(tensor.dtype()) ? to_stored(tensor, form) : tensor;
    if (folder_) {
      add_file(*folder_, name, stored, form);
    } else {
      archive_.push_back({form.file.empty() ? name : form.file, stored});
    }
  });
}

void DumpWriter::add_file(const OutputFolder& folder, const std::string& name, const Tensor& stored,
                          StorageLayout form) {
  const bool has_numbers = is_numeric(stored.dtype());
  Path file = form.file.empty() ? fresh_file_name(name, taken_) : form.file;
  if (file.is_absolute() || std::ranges::contains(file, ".."))
    bad_input("its file {} is outside the folder", file.string());
  if (!io::is_raw_file(file) && !io::is_tensor_file(file)) file += has_numbers ? ending_ : ".npy";
  if (io::is_raw_file(file)) {
    write_file(folder.place_of(file), stored.bytes().view());
  } else {
    io::save_tensors(io::TensorSet{{name, stored}}, folder.place_of(file));
  }
  form.file = file;
  form.shape = stored.dims();
  form.align_channels = 1;
  if (has_numbers) form.dtype = stored.dtype();
  written_.tensors[name] = std::move(form);
}

void DumpWriter::commit() {
  if (!folder_) {
    io::save_tensors(archive_, path_);
    return;
  }
  write_file(folder_->place_of(kOwnMapping),
             "# Golden vectors, written by `assay run --all-tensors`.\n" + written_.to_toml());
  folder_->commit();
}

}  // namespace assay::engines
