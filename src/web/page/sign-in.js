// The sign-in form, which verifies a token and stores it.
import { ApiError, sendRequest, storeToken } from "./api.js";
import { createCallout, createLabelledField, h, setChildren } from "./dom.js";

const UNKNOWN_TOKEN_MESSAGE = "That token is not known here. It may be mistyped, or revoked.";

/**
 * @param {() => void} onSignIn
 * @returns {View}
 */
export function renderSignIn(onSignIn) {
  const input = h("input", { id: "token", type: "password", required: true, autocomplete: "off" });
  const persistCheckbox = h("input", { id: "persistent", type: "checkbox" });
  const message = h("div", { role: "alert" });

  /** @param {Event} event */
  async function submit(event) {
    event.preventDefault();
    const token = input.value.trim().replace(/^Bearer\s+/i, "");
    try {
      // A header value must be printable ASCII.
      if (!/^[!-~]+$/.test(token)) throw new Error(UNKNOWN_TOKEN_MESSAGE);
      await sendRequest("v1/whoami", { token });
    } catch (error) {
      const isUnknownToken = error instanceof ApiError && error.problem.status === 401;
      setChildren(
        message,
        createCallout(
          "error",
          isUnknownToken ? UNKNOWN_TOKEN_MESSAGE : /** @type {Error} */ (error).message,
        ),
      );
      input.select();
      return;
    }
    storeToken(token, persistCheckbox.checked);
    onSignIn();
  }

  const content = h("form", { class: "card sign-in", submit }, [
    h("h1", {}, "Sign in"),
    h("p", { class: "muted" }, "Monte Carlo estimates, with error bars that you can trust."),
    createLabelledField("Token", input),
    h("label", { class: "check" }, persistCheckbox, "Stay signed in on this device"),
    message,
    h("button", { class: "button primary" }, "Sign in"),
    h("p", { class: "hint" }, [
      "The first token is in ",
      h("code", {}, "admin.token"),
      ", in the daemon's data directory. An operator makes more with ",
      h("code", {}, "estimand token create"),
      ".",
    ]),
  ]);
  return { title: "Sign in", content, focus: input };
}
