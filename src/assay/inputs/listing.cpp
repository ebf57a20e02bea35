#include "assay/inputs/listing.h"

#include <algorithm>
#include <map>
#include <set>

#include "assay/base/call_files.h"
#include "assay/base/error.h"
#include "assay/inputs/options.h"
#include "assay/inputs/raw.h"
#include "assay/io/image_file.h"
#include "assay/io/raw_file.h"
#include "assay/io/tensor_file.h"

namespace assay::inputs {
namespace {

// input_0.pb, as in ONNX's test_data_set_N folders.
bool is_test_file(const Path& path, std::string_view start) {
  const std::string stem = path.stem();
  return ending_of(path) == ".pb" && stem.starts_with(start) && parse_integer(stem.substr(start.size()));
}

bool is_saved_output(const Path& path) {
  const std::optional<Binding> binding = binding_of(path);
  return is_test_file(path, "output_") || (binding && !binding->is_input);
}

// `assay run -o FOLDER` writes such files. They may be the samples of a second model.
bool is_result_of_run(const Path& path) { return path.filename().string().ends_with(".out.npz"); }

bool holds_one_tensor(const Path& path) { return ending_of(path) == ".npy" || ending_of(path) == ".pb"; }

bool holds_samples(const Path& path) {
  if (ending_of(path) != ".json")
    return io::is_image_file(path) || (io::is_tensor_file(path) && !is_saved_output(path));
  const Peek peek;
  return Bytes::map(path).view().contains("polygraphy_class");
}

// trtexec writes "_" for all but letters, digits, dots and hyphens in the name of a file.
std::string as_trtexec_spells(std::string name) {
  std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '.' && c != '-'; }, '_');
  return name;
}

class Lister {
 public:
  Lister(const Graph& graph, Path root) : graph_(graph), root_(std::move(root)) {
    for (const Value* input : graph.inputs) {
      inputs_.emplace(input->name, input);
      spelt_by_trtexec_.emplace(as_trtexec_spells(input->name), input);
    }
    for (const auto& value : graph.values()) tensors_.insert(value->name);
  }

  Listing list() {
    if (is_folder(root_)) {
      add_folder(root_, true);
    } else if (!is_there(root_) && root_.string().contains(':')) {
      listing_.samples.push_back({root_, files_in_list()});
    } else {
      add_file(root_);
    }
    for (const Listed& sample : listing_.samples) {
      note_input(sample.path);
      for (const InputFile& file : sample.files) note_input(file.path);
    }
    return listing_;
  }

 private:
  // A name may hold colons, as TensorFlow's do, and trtexec then wants it in single quotes.
  [[nodiscard]] std::vector<InputFile> files_in_list() const {
    std::vector<InputFile> files;
    for (const std::string& entry : split(root_.string(), ',')) {
      const size_t colon = entry.rfind(':');
      if (colon == std::string::npos) bad_input("--inputs: write \"{}\" as NAME:FILE", entry);
      std::string name = entry.substr(0, colon);
      if (name.size() > 1 && name.starts_with('\'') && name.ends_with('\'')) name = name.substr(1, name.size() - 2);
      files.push_back({entry.substr(colon + 1), &input_named(graph_, name)});
      if (io::is_tensor_file(files.back().path) && !holds_one_tensor(files.back().path))
        bad_input("--inputs: {} names its own tensors, so give it without a name", files.back().path.string());
    }
    return files;
  }

  void add_file(const Path& path) {
    if (!io::is_raw_file(path)) return listing_.samples.push_back({path});
    if (required_.size() != 1) {
      throw Error(
          Cause::kBadInput,
          text("{} is one raw tensor, and the model has {}", path.string(), counted(std::ssize(required_), "input")),
          "name a file for each, as for trtexec: --inputs x:x.bin,mask:mask.bin");
    }
    listing_.samples.push_back({path, {{path, required_[0]}}});
  }

  // The input that a file is named after, if any.
  [[nodiscard]] const Value* input_for(const Path& path) const {
    const std::optional<Binding> binding = binding_of(path);
    const auto& names = binding ? spelt_by_trtexec_ : inputs_;
    const auto found = names.find(binding ? binding->name : path.stem().string());
    return found != names.end() && !is_saved_output(path) ? found->second : nullptr;
  }

  // The files of a folder that is one sample. Those that say their own type and shape come before raw ones.
  [[nodiscard]] std::vector<InputFile> input_files(const std::vector<Path>& entries) const {
    std::vector<InputFile> files;
    for (const Path& path : entries) {
      if (is_test_file(path, "input_")) files.push_back({path});
    }
    if (!files.empty()) return files;
    for (const bool takes_raw : {false, true}) {
      for (const Path& path : entries) {
        const bool is_of_kind = takes_raw ? io::is_raw_file(path) : holds_one_tensor(path);
        const Value* input = is_of_kind ? input_for(path) : nullptr;
        if (input != nullptr && !(takes_raw && std::ranges::contains(files, input, &InputFile::input)))
          files.push_back({path, input});
      }
    }
    return files;
  }

  // x.npy beside x2.npy or x_1.npy is the first of several samples, unless those are tensors of the model.
  [[nodiscard]] bool are_numbered(const std::vector<InputFile>& files, const std::vector<Path>& entries) const {
    if (required_.size() != 1 || files.size() != 1 || files[0].input == nullptr) return false;
    const Path& first = files[0].path;
    return std::ranges::any_of(entries, [&](const Path& path) {
      const std::string stem = path.stem();
      return path != first && path.extension() == first.extension() && stem.starts_with(first.stem().string()) &&
             !tensors_.contains(stem) &&
             stem.find_first_not_of("0123456789_-. ()", first.stem().string().size()) == std::string::npos;
    });
  }

  // As `assay run -o NAME.npz` writes it.
  [[nodiscard]] bool holds_only_outputs(const Path& path) const {
    if (ending_of(path) != ".npz" || is_folder(path)) return false;
    const Peek peek;
    const io::TensorSet saved = io::load_tensors(path).at(0);
    return std::ranges::equal(saved, graph_.outputs, {}, &NamedTensor::name, &Value::name) &&
           std::ranges::none_of(saved, [&](const NamedTensor& each) { return inputs_.contains(each.name); });
  }

  // A folder is one sample if its files are the inputs. Otherwise each of its files and folders is a sample.
  void add_folder(const Path& folder, bool is_top) {
    const std::vector<Path> entries = list_folder(folder);
    const std::vector<InputFile> files = input_files(entries);
    const bool is_dump = is_there(folder / "mapping.toml");
    if (is_dump && std::ranges::any_of(files, io::is_raw_file, &InputFile::path)) {
      throw Error(Cause::kBadInput,
                  text("{} is a dump, whose raw files are laid out as its mapping says", folder.string()),
                  "give it as --engine dump:path=FOLDER, or save the inputs as .npz");
    }
    if (!files.empty() && (is_dump || !are_numbered(files, entries))) {
      listing_.samples.push_back({folder, files});
      for (const Path& path : entries) {
        const bool is_computed = tensors_.contains(path.stem()) && !inputs_.contains(path.stem());
        const bool is_result = !is_folder(path) && (is_dump || is_computed);
        if (!is_result && !std::ranges::contains(files, path, &InputFile::path)) pass_over(path);
      }
      return;
    }
    // Weights often lie beside samples as .bin files, so raw files count only where there are no others.
    const bool takes_raw = required_.size() == 1 && !is_dump && std::ranges::none_of(entries, [](const Path& path) {
                             return is_folder(path) || (holds_samples(path) && !is_result_of_run(path));
                           });
    const bool takes_results = std::ranges::none_of(entries, [&](const Path& path) {
      return !is_result_of_run(path) && (is_folder(path) || holds_samples(path) || io::is_raw_file(path));
    });
    const bool has_folders = std::ranges::any_of(entries, is_folder);
    // The files of a reproducer are for its script.
    const bool is_reproducer = is_there(folder / "test_data_set_0") && is_there(folder / "reproduce.py");
    for (const Path& path : entries) {
      if (is_reproducer && !is_folder(path)) continue;
      if (is_folder(path)) {
        is_top ? add_folder(path, false) : pass_over(path);
      } else if ((holds_samples(path) && (takes_results || !is_result_of_run(path)) &&
                  !(has_folders && holds_only_outputs(path))) ||
                 (takes_raw && io::is_raw_file(path) && !is_saved_output(path))) {
        add_file(path);
      } else {
        pass_over(path);
      }
    }
  }

  // Nobody takes a model for a sample, or a file that the command has another use for.
  void pass_over(const Path& path) {
    if (ending_of(path) == ".onnx" || is_saved_output(path) || is_input(path) || claim_on(path)) return;
    listing_.passed_over.push_back(path.lexically_relative(root_));
  }

  const Graph& graph_;
  Path root_;
  std::vector<const Value*> required_ = graph_.required_inputs();
  std::map<std::string, const Value*> inputs_, spelt_by_trtexec_;
  std::set<std::string> tensors_;
  Listing listing_;
};

}  // namespace

Listing list_samples(const Graph& graph, const Path& given) { return Lister(graph, given).list(); }

}  // namespace assay::inputs
