#include "worker/engines/openvino/native/openvino_ir.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <utility>

#include "worker/backend.h"

namespace assay::worker {
namespace {

// As it is written, with its entities.
std::string_view attribute_of(std::string_view tag, const std::string& name) {
  const size_t key = tag.find(" " + name + "=\"");
  if (key == std::string_view::npos) return {};
  tag.remove_prefix(key + name.size() + 3);
  return tag.substr(0, tag.find('"'));
}

// Commas separate them, and one within a name has a backslash.
std::vector<std::string> names_in(std::string_view list) {
  constexpr std::array<std::pair<std::string_view, char>, 6> kEscapes{
      {{"\\,", ','}, {"&amp;", '&'}, {"&lt;", '<'}, {"&gt;", '>'}, {"&quot;", '"'}, {"&apos;", '\''}}};
  std::vector<std::string> names(1);
  while (!list.empty()) {
    const auto* escape =
        std::find_if(kEscapes.begin(), kEscapes.end(), [&](const auto& each) { return starts_with(list, each.first); });
    if (escape == kEscapes.end() && list[0] == ',') {
      names.emplace_back();
    } else {
      names.back() += escape != kEscapes.end() ? escape->second : list[0];
    }
    list.remove_prefix(escape != kEscapes.end() ? escape->first.size() : 1);
  }
  return names;
}

struct Port {
  std::string layer, id, name;
};

}  // namespace

TappedIr with_outputs(std::string_view xml, const std::set<std::string>& names) {
  std::vector<Port> ports;
  std::string_view layer;
  int64_t last_id = 0;
  int depth = 0;  // of <layers>, which the bodies of loops have too
  size_t layers_end = 0;
  for (size_t start = xml.find('<'), end = 0; start != std::string_view::npos && layers_end == 0; start = end) {
    end = xml.find('<', start + 1);
    const std::string_view tag = xml.substr(start, end - start);
    if (starts_with(tag, "<layers>")) ++depth;
    if (starts_with(tag, "</layers>") && --depth == 0) layers_end = start;
    if (depth != 1) continue;
    if (starts_with(tag, "<layer ")) {
      layer = tag;
      last_id = std::max<int64_t>(last_id, std::strtoll(std::string(attribute_of(tag, "id")).c_str(), nullptr, 10));
    }
    if (!starts_with(tag, "<port ")) continue;
    for (std::string& name : names_in(attribute_of(tag, "names"))) {
      if (names.count(name) > 0)
        ports.push_back(
            {std::string(attribute_of(layer, "id")), std::string(attribute_of(tag, "id")), std::move(name)});
    }
  }
  const size_t edges_end = xml.rfind("</edges>");
  const bool has_free_ids = last_id <= INT64_MAX - static_cast<int64_t>(ports.size());
  if (layers_end == 0 || edges_end == std::string_view::npos || edges_end < layers_end || !has_free_ids)
    return {std::string(xml), {}};

  TappedIr tapped;
  std::string layers;
  std::string edges;
  for (const Port& port : ports) {
    const std::string id = std::to_string(++last_id);
    layers.append(R"(<layer id=")").append(id).append(R"(" name="assay/)").append(id);
    layers.append(R"(" type="Result" version="opset1"><input><port id="0"/></input></layer>)");
    edges.append(R"(<edge from-layer=")").append(port.layer).append(R"(" from-port=")").append(port.id);
    edges.append(R"(" to-layer=")").append(id).append(R"(" to-port="0"/>)");
    tapped.names.push_back(port.name);
  }
  tapped.xml.append(xml.substr(0, layers_end)).append(layers).append(xml.substr(layers_end, edges_end - layers_end));
  tapped.xml.append(edges).append(xml.substr(edges_end));
  return tapped;
}

}  // namespace assay::worker
