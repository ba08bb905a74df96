/** As much of a browser as signing in needs: cookies that ignore ports, an Origin on POSTs, and redirects. */
export function createBrowser(base) {
  const cookies = new Map();
  const browser: any = { cookies };

  browser.fetch = async (target, { headers, ...init } = {}) => {
    const url = new URL(target, base);
    const cookie = [...cookies].map((pair) => pair.join('=')).join('; ');
    const origin = init.method === 'POST' ? { origin: url.origin } : {};
    const response = await fetch(url, { ...init, redirect: 'manual', headers: { cookie, ...origin, ...headers } });
    for (const line of response.headers.getSetCookie()) {
      const [, name, value] = /^([^=]+)=([^;]*)/.exec(line);
      if (value) cookies.set(name, value);
      else cookies.delete(name);
    }
    return response;
  };

  browser.post = async (path, body = {}, headers = {}) => {
    const token = browser.person ? { 'x-csrf-token': browser.person.csrfToken } : {};
    const init = { method: 'POST', body: JSON.stringify(body), headers: { ...token, ...headers } };
    const response = await browser.fetch(path, init);
    return { status: response.status, headers: response.headers, body: await response.json() };
  };

  browser.whoAmI = async () => {
    browser.person = (await (await browser.fetch('/auth/session')).json()).person;
    return browser.person;
  };

  /** Goes through the provider's form, and gives the address that it sends the browser back to. */
  browser.visitProvider = async (form, next = '/console/') => {
    let url = new URL(`/auth/oidc?${new URLSearchParams({ next })}`, base);
    while (!/^\/(auth\/oidc\/callback|console\/)/.test(url.pathname)) {
      const isForm = url.pathname.startsWith('/interaction/');
      const response = await browser.fetch(url, isForm ? { method: 'POST', body: new URLSearchParams(form) } : {});
      if (!response.headers.has('location')) throw new Error(`${url}: ${response.status} ${await response.text()}`);
      url = new URL(response.headers.get('location'), url);
    }
    return url;
  };

  /** Gives where Palier sends the browser in the end. */
  browser.land = async (callback) => {
    const response = await browser.fetch(callback);
    await browser.whoAmI();
    return response.headers.get('location');
  };

  browser.signInAs = async (login, next) => browser.land(await browser.visitProvider({ login }, next));
  return browser;
}
