// The form that asks for the token.

import { call, token } from "./base/api.js";
import { html, useLayoutEffect } from "./base/preact.js";
import { Field } from "./parts/fields.js";
import { Form, Submit, useForm } from "./parts/form.js";
import { Card, Heading, Notice } from "./parts/layout.js";

const WRONG = "That token is not right. Copy it again, whole.";

export function SignIn({ refused, enter }) {
  const form = useForm(
    {},
    { blame: (error) => (error.status === 401 ? ["token", WRONG] : ["", error.message]) },
  );
  async function submit(read) {
    token.set(read.text("token"));
    enter(await call("access"));
  }
  useLayoutEffect(() => form.element.current.elements[0].focus(), []);
  return html`
    <div class="narrow">
      <${Heading} title="Sign in" />
      ${refused && html`
        <${Notice}>The coordinator no longer takes your token. Sign in to go on where you were.<//>
      `}
      <${Card}>
        <${Form} form=${form} submit=${submit}>
          <${Field}
            name="token"
            label="Token"
            type="password"
            hint="romcert serve prints where to find it."
          />
          <${Submit} label="Sign in" />
        <//>
      <//>
    </div>`;
}
