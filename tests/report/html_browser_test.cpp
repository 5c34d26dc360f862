#include "base/text.hpp"
#include "support/bench_fixture.hpp"
#include "support/made_document.hpp"

namespace gpuspan::test {
namespace {

class HtmlInBrowser : public WithFiles {
 protected:
  void SetUp() override {
    const std::string browser = run({"sh", "-c", "command -v chromium"}).out;
    if (browser.empty()) GTEST_SKIP() << "chromium is not on PATH";
    if (browser.starts_with("/snap/"))
      GTEST_SKIP() << "chromium is a snap, which cannot read the test's files";
  }

  /// What the body of a JavaScript function returns when it runs after the page's own script.
  nlohmann::json evaluate(const report::Document& document, const std::string& script) {
    const std::string probe = fmt::format(
        "<script>const answer = new TextEncoder().encode(JSON.stringify((() => {{ {} }})()));"
        "document.documentElement.textContent ="
        "  [...answer].map((byte) => byte.toString(16).padStart(2, '0')).join('');</script>",
        script);
    // Chromium's sandbox cannot start as root, or in most containers.
    const Finished finished =
        run({"chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage",
             "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND",
             "--window-size=1000,800", "--user-data-dir=" + path("profile"), "--enable-logging=stderr",
             "--dump-dom", "file://" + write("page.html", report::render_html(document) + probe)},
            {"HOME=" + path("")});
    EXPECT_THAT(finished.error, Not(::testing::ContainsRegex("Uncaught|Content Security Policy")));
    const size_t end = finished.out.rfind("</html>");
    const size_t begin = finished.out.rfind('>', end) + 1;
    return nlohmann::json::parse(from_hex(finished.out.substr(begin, end - begin)));
  }
};

TEST_F(HtmlInBrowser, TheTimelineDrawsZoomsAndPans) {
  const nlohmann::json views = evaluate(document_saying("text"), R"(
    const canvas = document.querySelector("canvas");
    const view = () => {
      const row = canvas.getContext("2d").getImageData(0, 5, canvas.width, 1).data;
      const painted = row.filter((alpha, i) => i % 4 === 3 && alpha > 0).length / canvas.width;
      return [document.querySelector("output").textContent, Math.round(100 * painted)];
    };
    const click = (name) => document.querySelector(`button[name=${name}]`).click();
    const at = (part) => ({
      clientX: canvas.getBoundingClientRect().left + part * canvas.clientWidth, pointerId: 1 });
    const views = { first: view(), axis: document.querySelector(".axis").textContent };
    click("in");
    views.zoomed = view();
    canvas.dispatchEvent(new PointerEvent("pointerdown", at(0.1)));
    canvas.dispatchEvent(new PointerEvent("pointermove", at(0.9)));
    views.dragged = view();
    click("all");
    views.last = view();
    canvas.dispatchEvent(new WheelEvent("wheel", { ...at(0.5), deltaY: -50, ctrlKey: true }));
    views.scrolled = view();
    return views;)");
  EXPECT_EQ(views["first"], nlohmann::json({"0.00 s to 1.00 s", 25}));
  EXPECT_THAT(views["axis"].get<std::string>(), HasSubstr("0.4 s"));
  EXPECT_EQ(views["zoomed"], nlohmann::json({"250 ms to 750 ms", 0}));
  EXPECT_EQ(views["dragged"], nlohmann::json({"0 ms to 500 ms", 50}));
  EXPECT_EQ(views["last"], views["first"]);
  EXPECT_NE(views["scrolled"], views["first"]);
}

TEST_F(HtmlInBrowser, NamesStayTextAndDoNotWidenThePage) {
  report::Document document = document_saying(markup_in_a_name);
  document.verdict.emplace_back(3000, 'W');
  std::get<report::BarChart>(document.charts[0]).bars.push_back({std::string(3000, 'W'), {1, 1}});
  const nlohmann::json seen = evaluate(document, R"(
    const places = ["title", "h1", ".verdict p", "h3", "dd", "figure h2", ".legend li span", ".bars .label",
                    ".lines p", ".lanes .label", "th", "td", ".notes p"];
    return {
      texts: [...places.map((place) => document.querySelector(place).textContent),
              document.querySelector(".label").title],
      images: document.images.length,
      overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
    };)");
  EXPECT_THAT(seen["texts"].get<Words>(), ::testing::Each(std::string(markup_in_a_name)));
  EXPECT_EQ(seen["images"], 0);
  EXPECT_EQ(seen["overflow"], 0);
}

}  // namespace
}  // namespace gpuspan::test
