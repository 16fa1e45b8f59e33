// The alarm. Whether it is wanted is kept in this browser.

const SETTING = "hullprint-sound";
const TONES_HZ = [880, 660, 880, 660];
const TONE_S = 0.22;
let audio = null;

export const wantsSound = () => localStorage.getItem(SETTING) === "on";

// Browsers allow sound only after a press on the page.
export const isSoundBlocked = () => wantsSound() && audio?.state !== "running";

export function wantSound(wanted) {
  localStorage.setItem(SETTING, wanted ? "on" : "off");
}

export async function allowSound() {
  if (!wantsSound()) return;
  audio ??= new AudioContext();
  await audio.resume();
}

export function soundAlarm() {
  if (!wantsSound() || isSoundBlocked()) return;
  const tone = new OscillatorNode(audio, { type: "triangle" });
  tone.connect(new GainNode(audio, { gain: 0.4 })).connect(audio.destination);
  TONES_HZ.forEach((hertz, index) => tone.frequency.setValueAtTime(hertz, audio.currentTime + index * TONE_S));
  tone.start();
  tone.stop(audio.currentTime + TONES_HZ.length * TONE_S);
}
