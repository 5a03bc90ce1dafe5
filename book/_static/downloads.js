// Makes the download menu save a file. From file://, a browser ignores a link's "download" attribute and
// forbids fetch(), so there the text comes from a script beside the file, which calls saveDownload.

function saveDownload(name, text) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  link.download = name;
  link.click();
}

document.addEventListener("DOMContentLoaded", () => {
  for (const link of document.querySelectorAll(".dropdown-download-buttons a")) {
    link.removeAttribute("target");
    link.download = "";
    if (location.protocol === "file:") {
      link.addEventListener("click", (event) => {
        event.preventDefault();
        document.head.appendChild(document.createElement("script")).src = `${link.href}.js`;
      });
    }
  }
});
