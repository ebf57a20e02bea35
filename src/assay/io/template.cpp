#include "assay/io/template.h"

#include <inja/inja.hpp>

#include "assay/base/text.h"

namespace assay::io {
namespace {

inja::Environment template_environment() {
  inja::Environment environment;
  environment.set_trim_blocks(true);
  environment.set_lstrip_blocks(true);
  environment.set_search_included_templates_in_files(false);
  return environment;
}

inja::json with_printable_strings(inja::json data) {
  if (data.is_string()) return printable(data.get_ref<const std::string&>());
  if (!data.is_structured()) return data;
  for (inja::json& inner : data) inner = with_printable_strings(std::move(inner));
  return data;
}

}  // namespace

std::string render_text(std::string_view source, const Json& data) {
  inja::Environment environment = template_environment();
  environment.add_callback("json", 1, [](const inja::Arguments& given) {
    return given[0]->dump(-1, ' ', false, inja::json::error_handler_t::replace);
  });
  environment.add_callback("indent", 2, [](const inja::Arguments& given) {
    std::vector<std::string> lines = split(given[0]->get<std::string>(), '\n');
    std::erase(lines, "");
    const std::string margin(given[1]->get<size_t>(), ' ');
    return margin + join(lines, "\n" + margin);
  });
  return environment.render(source, inja::json(data));
}

std::string render_html(std::string_view source, const Json& data) {
  inja::Environment environment = template_environment();
  environment.set_html_autoescape(true);
  return environment.render(source, with_printable_strings(inja::json(data)));
}

}  // namespace assay::io
