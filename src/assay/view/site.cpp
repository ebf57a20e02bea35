#include "assay/view/site.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <random>

#include "assay/base/error.h"
#include "assay/base/files.h"
#include "assay/io/npy.h"
#include "assay/view/document_json.h"

namespace assay::view {
namespace {

constexpr size_t kMostDropped = 4;

// The header has "name:size" for each file, joined by commas, and the body has their contents end to end.
std::vector<Path> unpack(const net::Request& request, const Path& folder) {
  std::vector<Path> files;
  std::string_view rest = request.body;
  for (const std::string& entry : split(net::field(request.headers, "assay-files"), ',')) {
    const std::vector<std::string> parts = split(entry, ':');
    const std::optional<uint64_t> size = parts.size() == 2 ? parse_unsigned(parts[1]) : std::nullopt;
    if (!size || *size > rest.size()) bad_input("the request does not say which files it holds");
    const std::string name = net::percent_decoded(parts[0]);
    const auto is_plain = [](const std::string& part) { return !part.empty() && part != "." && part != ".."; };
    if (name.empty() || name.contains('\0') || !std::ranges::all_of(split(name, '/'), is_plain))
      bad_input("\"{}\" is no name for a file", name);
    std::error_code shown_by_the_write;
    std::filesystem::create_directories((folder / name).parent_path(), shown_by_the_write);
    write_file(files.emplace_back(folder / name), rest.substr(0, *size));
    rest.remove_prefix(*size);
  }
  if (files.empty()) bad_input("the request holds no file");
  return files;
}

const Tensor& tensor_asked(const Page& page, const net::Request& request) {
  const uint64_t model = parse_unsigned(net::field(request.query, "model")).value_or(UINT64_MAX);
  const uint64_t index = parse_unsigned(net::field(request.query, "tensor")).value_or(UINT64_MAX);
  if (model >= page.models.size() || index >= page.models[model]->tensors.size()) bad_input("there is no such tensor");
  const Tensor& tensor = page.models[model]->tensors[index].stored;
  if (!tensor.is_array()) bad_input("its values are not in the files that were opened");
  return tensor;
}

}  // namespace

net::Response Site::drop(const Page& onto, const net::Request& request) {
  const ScratchFolder folder;  // A mapped file outlives its name.
  Page page;
  if (request.query.contains("beside") && !onto.models.empty())
    page = {.models = {onto.models[0]}, .overlays = onto.overlays};
  try {
    page.add(unpack(request, folder.path())[0], {});  // The rest are its data files.
  } catch (const Error& error) {
    std::string message = error.what();
    const std::string hidden = folder.path() + "/";
    while (message.contains(hidden)) message.erase(message.find(hidden), hidden.size());
    throw Error(error.cause(), message, error.help());
  }
  // The page then sends the model again with these files, or asks the user for them.
  if (!page.models.empty() && !request.query.contains("anyway") && !page.models.back()->missing_files.empty())
    return {.type = "application/json",
            .body = Json{{"missing", page.models.back()->missing_files}}.dump(-1, ' ', false,
                                                                              Json::error_handler_t::replace)};
  std::random_device random;
  if (dropped_.size() == kMostDropped) dropped_.pop_front();
  const std::string address = text("/{:08x}{:08x}{:08x}/", random(), random(), random());
  dropped_.emplace_back(address, std::move(page));
  return {.type = "application/json", .body = Json{{"address", address}}.dump()};
}

net::Response Site::answer(const net::Request& request) {
  const std::string folder = request.path.substr(0, request.path.rfind('/') + 1);
  const std::string route = request.method + " " + request.path.substr(folder.size());
  const auto dropped = std::ranges::find(dropped_, folder, &decltype(dropped_)::value_type::first);
  if (folder != "/" && dropped == dropped_.end()) return {.status = 404, .body = "there is no such page\n"};
  const Page& page = folder == "/" ? given_ : dropped->second;

  if (route == "GET ") return {.type = "text/html; charset=utf-8", .body = html_of(page, true)};
  if (route == "GET summary")
    return {.type = "application/json",
            .body = summary_of(tensor_asked(page, request)).dump(-1, ' ', false, Json::error_handler_t::replace)};
  if (route == "GET values")
    return {.type = "application/octet-stream", .body = io::encode_npy(tensor_asked(page, request)).flatten()};
  if (route == "GET digests") return {.type = "application/json", .body = Json(page.digests()).dump()};
  if (route == "POST drop") return drop(page, request);
  return {.status = 404, .body = "there is no such page\n"};
}

}  // namespace assay::view
