"use strict";

const KINDS = {
  asr: { purpose: "Turns speech into timed text.", file: "Drop a recording here.", accept: "audio/*,video/*", show: showSpeech },
  st: { purpose: "Translates speech into timed text.", file: "Drop a recording here.", accept: "audio/*,video/*", show: showSpeech },
  tts: { purpose: "Reads text aloud.", send: "Speak", show: showSound },
  translate: { purpose: "Translates text and documents.", send: "Translate", file: "Or drop a document here.", show: showText },
  denoise: { purpose: "Fills in each <mask>.", send: "Fill in", show: showText },
  pose: { purpose: "Finds keypoints.", file: "Drop a picture or a short video here.", accept: "image/*,video/*", show: showPose },
};
const TYPES = { wav: "audio/wav", jpg: "image/jpeg", mp4: "video/mp4" };
const RECORDING_RATE = 16000;

const $ = (id) => document.getElementById(id);
let about, kind, running, recorder;
let token = new URLSearchParams(location.hash.slice(1)).get("token") || sessionStorage.getItem("token") || "";
let addresses = [];
let copied = "";

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function addressOf(blob) {
  addresses.push(URL.createObjectURL(blob));
  return addresses.at(-1);
}

function fail(message) {
  $("error").textContent = message;
  $("error").hidden = !message;
}

function get(route) {
  return fetch(route, { headers: token ? { Authorization: `Bearer ${token}` } : {} });
}

async function start() {
  history.replaceState(null, "", location.pathname);
  const response = await get("about");
  $("unlock").hidden = response.ok;
  fail(response.ok || !token ? "" : (await response.json()).error);
  if (!response.ok) return $("token").focus();
  sessionStorage.setItem("token", token);
  about = await response.json();
  kind = KINDS[about.task];
  document.title = `${about.model} · surefit`;
  $("model").textContent = about.model;
  $("purpose").textContent = kind.purpose;
  $("typing").hidden = !kind.send;
  $("send").textContent = kind.send;
  $("dropping").hidden = !kind.file;
  $("wanted").textContent = kind.file;
  $("file").accept = kind.accept || about.documents.join(",");
  // Browsers give the microphone only to this machine's own pages, and to HTTPS.
  $("record").hidden = kind.show !== showSpeech || !navigator.mediaDevices;
  const choices = about.task === "tts" ? about.speakers : about.directions;
  $("choosing").hidden = choices.length < 2;
  $("choice-name").textContent = about.task === "tts" ? "Speaker" : "Languages";
  $("choice").replaceChildren(...choices.map((choice) => new Option(choice)));
}

function send(field, value) {
  running?.abort();
  fail("");
  $("result").hidden = true;
  if (value.size > about.upload_bytes) return fail(`This file is over the limit of ${about.upload_bytes / 1e6} MB.`);
  const form = new FormData();
  form.append(field, value);
  form.append("files", "true");
  if (!$("choosing").hidden) form.append(about.task === "tts" ? "speaker" : "langs", $("choice").value);

  // Unlike fetch, this tells how far an upload is.
  const request = (running = new XMLHttpRequest());
  const began = Date.now();
  let isSent = false;
  const advance = (words, fraction) => {
    if (running !== request) return;
    $("status").textContent = words;
    fraction ? ($("progress").value = fraction) : $("progress").removeAttribute("value");
  };
  const ticking = setInterval(async () => {
    if (isSent) advance("Working…", await get("progress").then((each) => each.json()).then((each) => each.fraction, () => 0));
  }, 1000);
  request.upload.onprogress = (event) => advance("Sending…", event.loaded / event.total);
  request.upload.onload = () => ((isSent = true), advance("Working…"));
  request.onerror = () => fail("The server does not answer. Check that surefit serve is still running.");
  request.onload = () => (request.status === 200 ? show(request.response, value) : fail(request.response?.error || `The server answered ${request.status}.`));
  request.onloadend = () => {
    clearInterval(ticking);
    advance(request.status === 200 ? `Done in ${((Date.now() - began) / 1000).toFixed(1)} s.` : "");
    $("working").hidden = true;
    running = null;
  };
  request.open("POST", "predict");
  request.responseType = "json";
  if (token) request.setRequestHeader("Authorization", `Bearer ${token}`);
  $("working").hidden = false;
  advance("Sending…");
  request.send(form);
}

async function show({ files: packed = {}, ...result }, given) {
  addresses.splice(0).forEach(URL.revokeObjectURL);
  const stem = given.name?.replace(/\.[^.]*$/, "") ?? "result";
  const files = Object.entries(packed).map(([name, content]) => {
    const bytes = Uint8Array.from(atob(content), (letter) => letter.charCodeAt(0));
    return new File([bytes], name.replace("upload", () => stem), { type: TYPES[name.split(".").pop()] || "application/octet-stream" });
  });
  copied = result.text ?? JSON.stringify(result);
  $("shown").replaceChildren(...(await kind.show(result, files, given)));
  if (result.truncated) $("shown").append(element("p", { className: "faint" }, "The model did not finish, and was cut off."));
  if (!files.length) files.push(new File([copied], `${stem}.txt`));
  if (kind.show !== showSound) files.push(new File([JSON.stringify(result)], `${stem}.json`));
  $("copy").hidden = kind.show === showSound;
  $("downloads").replaceChildren(...files.map((file) => element("a", { className: "download", href: addressOf(file), download: file.name }, `↓ ${labelOf(file)}`)));
  $("result").hidden = false;
  $("result").focus();
}

function labelOf({ name }) {
  return name.endsWith("-dlc.csv") ? "DeepLabCut" : name.endsWith("-coco.json") ? "COCO" : `.${name.split(".").pop()}`;
}

function showSpeech(result, files, given) {
  const player = element("audio", { controls: true, src: addressOf(given) });
  const rows = result.segments.map(({ start, text }) => {
    const clock = `${Math.floor(start / 60)}:${(start % 60).toFixed(1).padStart(4, "0")}`;
    const onclick = () => ((player.currentTime = start), player.play());
    const button = element("button", { type: "button", onclick, ariaLabel: `Play from ${clock}` }, clock);
    return element("div", { className: "segment" }, button, element("span", { dir: "auto", lang: "" }, text));
  });
  return [player, ...(rows.length ? rows : [element("p", {}, "No speech was found.")])];
}

function showSound(result, [sound]) {
  return [element("audio", { controls: true, autoplay: true, src: addressOf(sound) })];
}

async function showText(result, [translated]) {
  copied = translated ? await translated.text() : result.text;
  return [element("p", { className: "text", dir: "auto", lang: "" }, copied)];
}

function showPose(result, files) {
  const drawn = files.find((file) => /^(image|video)/.test(file.type));
  const frames = result.results ?? [result];
  const most = Math.max(...frames.map((frame) => frame.instances.length));
  const words = result.results ? `${frames.length} frames, with up to ${most} found in each.` : `Found: ${most}.`;
  const src = addressOf(drawn);
  const view = result.results ? element("video", { controls: true, muted: true, loop: true, playsInline: true, src }) : element("img", { alt: "The keypoints", src });
  return [view, element("p", {}, words)];
}

async function toggleRecording() {
  if (recorder) return recorder.stop();
  let stream;
  try {
    stream = await navigator.mediaDevices.getUserMedia({ audio: true });
  } catch {
    return fail("The microphone cannot be used. Allow it for this page, or drop a file.");
  }
  const mark = (isOn) => {
    Object.assign($("record"), { textContent: isOn ? "Stop" : "Record", ariaPressed: isOn });
    $("status").textContent = isOn ? "Recording…" : "";
  };
  recorder = new MediaRecorder(stream);
  recorder.ondataavailable = async ({ data }) => {
    stream.getTracks().forEach((track) => track.stop());
    recorder = null;
    mark(false);
    try {
      send("file", new File(await asWav(data), "recording.wav", { type: TYPES.wav }));
    } catch {
      fail("Nothing was recorded. Try again for longer.");
    }
  };
  recorder.start();
  fail("");
  mark(true);
}

// Each browser records in its own format, and every install of surefit reads WAV.
async function asWav(recorded) {
  const sound = await new OfflineAudioContext(1, 1, RECORDING_RATE).decodeAudioData(await recorded.arrayBuffer());
  const samples = Int16Array.from(sound.getChannelData(0), (sample) => 32767 * Math.max(-1, Math.min(sample, 1)));
  const sizes = (...numbers) => new Uint32Array(numbers);
  const format = [sizes(16), new Uint16Array([1, 1]), sizes(RECORDING_RATE, 2 * RECORDING_RATE), new Uint16Array([2, 16])];
  return ["RIFF", sizes(36 + samples.byteLength), "WAVEfmt ", ...format, "data", sizes(samples.byteLength), samples];
}

async function copy() {
  try {
    await navigator.clipboard.writeText(copied);
    $("status").textContent = "Copied.";
  } catch {
    getSelection().selectAllChildren($("shown"));
    $("status").textContent = "The result is selected. Copy it with your keyboard or menu.";
  }
}

$("unlock").onsubmit = (event) => (event.preventDefault(), (token = $("token").value.trim()), start());
$("typing").onsubmit = (event) => (event.preventDefault(), send("text", $("text").value));
$("text").onkeydown = (event) => void (event.key === "Enter" && (event.ctrlKey || event.metaKey) && $("typing").requestSubmit());
$("browse").onclick = () => $("file").click();
$("file").onchange = () => ($("file").files[0] && send("file", $("file").files[0]), ($("file").value = ""));
$("record").onclick = toggleRecording;
$("cancel").onclick = () => running?.abort();
$("copy").onclick = copy;
document.ondragover = (event) => (event.preventDefault(), document.body.classList.add("dragging"));
document.ondragleave = () => document.body.classList.remove("dragging");
document.ondrop = (event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  if (kind?.file && event.dataTransfer.files[0]) send("file", event.dataTransfer.files[0]);
};
start().catch(() => fail("The server does not answer. Check that surefit serve is still running."));
