import{K as e,L as a,ht as n,mt as r,vt as i}from"./preload-helper-BAK12hnm.js";import{t}from"./Tabs-FxNmmcVF.js";import{t as o}from"./Code-C0yzDy95.js";var s={name:`columns-2`,size:24,node:[[`rect`,{width:`18`,height:`18`,x:`3`,y:`3`,rx:`2`,key:`afitv7`}],[`path`,{d:`M12 3v18`,key:`108xh3`}]],aliases:[`columns`]};s.node;var c=r(s),l={name:`sliders-horizontal`,size:24,node:[[`path`,{d:`M10 5H3`,key:`1qgfaw`}],[`path`,{d:`M12 19H3`,key:`yhmn1j`}],[`path`,{d:`M14 3v4`,key:`1sua03`}],[`path`,{d:`M16 17v4`,key:`1q0r14`}],[`path`,{d:`M21 12h-9`,key:`1o4lsq`}],[`path`,{d:`M21 19h-5`,key:`1rlt1p`}],[`path`,{d:`M21 5h-7`,key:`1oszz2`}],[`path`,{d:`M8 10v4`,key:`tgpxqk`}],[`path`,{d:`M8 12H3`,key:`a7s4jb`}]]};l.node;var u=r(l),d=i(n(),1),f=a(),p={curl:`curl`,python:`Python`};function m({path:e,body:a}){let[n,r]=d.useState(`curl`),i=d.useMemo(()=>(n===`curl`?function(e,a){return`curl '${e}' \\
  -H "Authorization: Bearer $ROADSTEAD_TOKEN" \\
  -H 'Content-Type: application/json' \\
  --data-binary @- <<'EOF'
${JSON.stringify(a,null,2)}
EOF
`}:function(e,a){return`import os

import requests

reply = requests.post(
    ${JSON.stringify(e)},
    headers={"Authorization": f"Bearer {os.environ['ROADSTEAD_TOKEN']}"},
    json=${h(a,`    `)},
)
reply.raise_for_status()
print(reply.json())
`})(location.origin+e,a),[n,e,a]);return f.jsxs(f.Fragment,{children:[f.jsx(t,{label:`Language`,options:p,value:n,onChange:r}),f.jsx(o,{wrap:!0,text:i,label:`Copy as ${p[n]}`})]})}function h(a,n){let r=`${n}    `,i=e=>e.length?`
${e.map(e=>`${r}${e},
`).join(``)}${n}`:``;return Array.isArray(a)?`[${i(a.map(e=>h(e,r)))}]`:e(a)?`{${i(Object.entries(a).filter(([,e])=>e!==void 0).map(([e,a])=>`${JSON.stringify(e)}: ${h(a,r)}`))}}`:typeof a==`boolean`?a?`True`:`False`:a==null?`None`:JSON.stringify(a)}export{u as n,c as r,m as t};