create table t(a integer primary key, b text, c real);
with recursive n(i) as (select 1 union all select i+1 from n where i<500000) insert into t select i, printf('%x-%d',i*2654435761%4294967296,i), i*0.37 from n;
create index tb on t(b);
select count(*), sum(c) from t where b like '%a1%';
select substr(b,1,2), count(*), avg(c) from t group by 1 order by 2 desc limit 3;
